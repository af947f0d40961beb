package ladder

import (
	"math"
	"slices"
)

// chance is the probability of a verdict on a patch that is right with probability right.
func (v Verifier) chance(passed bool, right float64) float64 {
	pass := right*(1-v.FalseReject) + (1-right)*v.FalseAccept
	if !passed {
		pass = 1 - pass
	}
	// Even a verdict that was thought impossible must leave the beliefs finite.
	return max(pass, 1e-9)
}

// view is a task seen in the light of the evidence.
type view struct {
	scale
	verifier Verifier
	beliefs  []belief
	tries    []try
}

// try is an attempt by a known model.
type try struct {
	Attempt
	model  int
	solves curve
}

func (s *State) view(task Task) *view {
	v := &view{scale: newScale(), verifier: task.Verifier, beliefs: s.beliefs(task.Models)}
	for _, attempt := range task.Attempts {
		if i := slices.IndexFunc(task.Models, func(m Model) bool { return m.ID == attempt.Model }); i >= 0 {
			v.tries = append(v.tries, try{attempt, i, v.solves(v.beliefs[i].ability.mean)})
		}
	}
	return v
}

// difficulty is the chance of each level given the verdicts, leaving out the try at index except.
func (v *view) difficulty(except int) curve {
	chance := v.share
	for i, t := range v.tries {
		if i == except {
			continue
		}
		total := 0.0
		for level := range levels {
			chance[level] *= v.verifier.chance(t.Passed, t.solves[level])
			total += chance[level]
		}
		for level := range levels {
			chance[level] /= total
		}
	}
	return chance
}

// wasRight is the chance that a try's patch was right, given every verdict.
func (v *view) wasRight(i int) float64 {
	difficulty, t := v.difficulty(i), &v.tries[i]
	right := dot(&difficulty, &t.solves)
	return right * v.verifier.chance(t.Passed, 1) / v.verifier.chance(t.Passed, right)
}

// Learn takes in a finished task. Call it once for each.
func (s *State) Learn(task Task) {
	v := s.view(task)
	if len(v.tries) == 0 {
		return
	}
	if s.Models == nil {
		s.Models = map[string]Evidence{}
	}
	s.Shortfall = min(max(s.Shortfall+v.shortfall()+margin, -mostLead), mostShortfall)
	for i, t := range v.tries {
		seen := s.Models[t.Model]
		before, after := v.beliefs[t.model].ability, v.abilityAfter(i)
		gained := max(1/after.variance-1/before.variance, 0)
		seen.Precision += gained
		seen.Pull += after.mean*(1/before.variance+gained) - before.mean/before.variance
		if t.CostUSD != nil {
			seen.LogCost += math.Log(max(*t.CostUSD, leastCostUSD))
			seen.Costs++
		}
		s.Models[t.Model] = seen
	}
}

// shortfall is how much likelier the strongest model was to solve the task than its last patch is to be right.
func (v *view) shortfall() float64 {
	best, got := strongest(v.beliefs), v.wasRight(len(v.tries)-1)
	if i := slices.IndexFunc(v.tries, func(t try) bool { return t.model == best }); i >= 0 {
		return v.wasRight(i) - got
	}
	difficulty, solves := v.difficulty(-1), v.solves(v.beliefs[best].ability.mean)
	return dot(&difficulty, &solves) - got
}

// abilityAfter is the belief in a model's ability once its verdict is known, by three-point Gauss-Hermite quadrature.
func (v *view) abilityAfter(i int) normal {
	t, difficulty := &v.tries[i], v.difficulty(i)
	before := v.beliefs[t.model].ability
	step := math.Sqrt(3 * before.variance)
	likelihood := func(shift float64) float64 {
		solves := v.solves(before.mean + shift)
		return v.verifier.chance(t.Passed, dot(&difficulty, &solves))
	}
	below, at, above := likelihood(-step), 4*likelihood(0), likelihood(step)
	total := below + at + above
	moved := step * (above - below) / total
	return normal{before.mean + moved, step*step*(above+below)/total - moved*moved}
}
