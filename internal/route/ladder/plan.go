package ladder

import (
	"math"
	"slices"
)

// MaxRungs is the longest ladder that is planned at once.
const MaxRungs = 6

const (
	usualWorth        = 8.0
	worthPerShortfall = 0.5
	mostLead          = 3.0
	mostShortfall     = 4.0
	margin            = 0.0
	abilityOptimism   = 0.5
	costOptimism      = 1.0
)

// Estimates gives the policy's opinion of each of the task's models, in their order.
func (s *State) Estimates(task Task) []Estimate {
	v := s.view(task)
	difficulty := v.difficulty(-1)
	estimates := make([]Estimate, len(v.beliefs))
	for i, b := range v.beliefs {
		solves := v.solves(b.ability.mean)
		estimates[i] = Estimate{Model: i, Solves: dot(&difficulty, &solves), CostUSD: b.costUSD()}
	}
	return estimates
}

// Plan chooses at most rungsLeft of the models that have not tried the task.
func (s *State) Plan(task Task, rungsLeft int) Plan {
	if len(task.Models) == 0 {
		return Plan{}
	}
	v := s.view(task)
	p := planner{
		verifier:   task.Verifier,
		difficulty: v.difficulty(-1),
		worth:      usualWorth * math.Exp(worthPerShortfall*s.Shortfall) * (v.beliefs[strongest(v.beliefs)].costUSD() + task.Verifier.CostUSD),
		unused:     make([]rung, 0, len(v.beliefs)),
	}
	for i, b := range v.beliefs {
		if slices.ContainsFunc(v.tries, func(t try) bool { return t.model == i }) {
			continue
		}
		// A little-known model gets the benefit of the doubt, or it would never be tried.
		b.logCost.mean -= costOptimism * math.Sqrt(b.logCost.variance)
		solves := v.solves(b.ability.mean + abilityOptimism*math.Sqrt(b.ability.variance))
		p.unused = append(p.unused, rung{i, solves, b.costUSD() + task.Verifier.CostUSD})
	}
	for len(p.ladder) < min(rungsLeft, MaxRungs) && p.grow() {
	}
	var plan Plan
	for _, r := range p.ladder {
		plan.Rungs = append(plan.Rungs, r.model)
	}
	plan.Solves, plan.CostUSD = p.expect()
	if len(v.tries) > 0 {
		plan.GiveUp = p.worth*plan.Solves-plan.CostUSD <= p.worth*v.wasRight(len(v.tries)-1)
	}
	return plan
}

type rung struct {
	model   int
	solves  curve
	costUSD float64
}

// planner builds a ladder by inserting one model at a time wherever it adds most value.
type planner struct {
	verifier       Verifier
	difficulty     curve
	worth          float64
	ladder, unused []rung
}

// expect is the chance that the ladder ends on a right patch, and its mean cost.
func (p *planner) expect() (solves, costUSD float64) {
	reach := p.difficulty
	for i := range p.ladder {
		r, kept := &p.ladder[i], 1-p.verifier.FalseReject
		if i == len(p.ladder)-1 {
			kept = 1
		}
		for level := range levels {
			solves += reach[level] * r.solves[level] * kept
			costUSD += reach[level] * r.costUSD
			reach[level] *= p.verifier.chance(false, r.solves[level])
		}
	}
	return solves, costUSD
}

// grow makes the best insertion, and reports whether there was one worth making.
func (p *planner) grow() bool {
	n, fa, fr := len(p.ladder), p.verifier.FalseAccept, p.verifier.FalseReject
	// onward[i] is the value of reaching rung i. Past the end it is that of the last patch, rejected but perhaps right.
	var onward [MaxRungs + 1]curve
	for i := n - 1; i >= 0; i-- {
		r := &p.ladder[i]
		for level, right := range r.solves {
			if i == n-1 {
				onward[n][level] = p.worth * right * fr / p.verifier.chance(false, right)
			}
			onward[i][level] = p.worth*right*(1-fr) - r.costUSD + p.verifier.chance(false, right)*onward[i+1][level]
		}
	}
	best, bestAt, bestGain := -1, 0, 0.0
	if n == 0 {
		bestGain = math.Inf(-1)
	}
	reach := p.difficulty
	for at := 0; at <= n; at++ {
		// An insertion's gain is linear in the model's curve and cost.
		var slope curve
		var base, reached float64
		for level, mass := range reach {
			ifRight, ifWrong := p.worth*(1-fr)+fr*onward[at][level], (1-fa)*onward[at][level]
			if at == n {
				ifRight, ifWrong = p.worth, 0
			} else {
				reach[level] *= p.verifier.chance(false, p.ladder[at].solves[level])
			}
			slope[level] = mass * (ifRight - ifWrong)
			base += mass * (ifWrong - onward[at][level])
			reached += mass
		}
		for i := range p.unused {
			if gain := base + dot(&slope, &p.unused[i].solves) - reached*p.unused[i].costUSD; gain > bestGain {
				best, bestAt, bestGain = i, at, gain
			}
		}
	}
	if best < 0 {
		return false
	}
	p.ladder = slices.Insert(p.ladder, bestAt, p.unused[best])
	p.unused = slices.Delete(p.unused, best, best+1)
	return true
}
