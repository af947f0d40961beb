package ladder

import "math"

// Abilities and difficulties are in logits: a model solves a task with chance sigmoid(ability - difficulty).
const (
	difficultySpread    = 3.0
	usualAbility        = 2.0
	abilityPerLogPrice  = 0.6
	abilitySpread       = 1.0
	sharedAbilitySpread = 1.5
	costPerLogPrice     = 0.4
	costSpread          = 0.7
	attemptCostSpread   = 0.7
	usualCostUSD        = 0.6
	usualPrice          = 1.5
	leastPrice          = 0.02
	leastCostUSD        = 0.001
	sharedCostSpread    = 1.5
)

// levels is how many difficulties stand for the whole range.
const levels = 9

// curve holds a value for each level of difficulty.
type curve [levels]float64

// scale is the difficulty levels: how common each is, and the factor by which it divides the odds of success.
type scale struct{ share, hardness curve }

func newScale() (s scale) {
	total := 0.0
	for level := range levels {
		z := 0.6 * float64(level-levels/2)
		s.share[level], s.hardness[level] = math.Exp(-z*z/2), math.Exp(z*difficultySpread)
		total += s.share[level]
	}
	for level := range levels {
		s.share[level] /= total
	}
	return s
}

// solves is the chance of a right patch at each level.
func (s *scale) solves(ability float64) (chance curve) {
	odds := math.Exp(ability)
	for level := range levels {
		chance[level] = odds / (odds + s.hardness[level])
	}
	return chance
}

func dot(a, b *curve) (sum float64) {
	for level := range levels {
		sum += a[level] * b[level]
	}
	return sum
}

// normal is a Gaussian belief.
type normal struct{ mean, variance float64 }

// belief is what is thought of one model.
type belief struct{ ability, logCost normal }

func (b belief) costUSD() float64 {
	return math.Exp(b.logCost.mean + attemptCostSpread*attemptCostSpread/2)
}

// guess is a model's ability and log cost before any evidence.
func (m Model) guess() (ability, logCost float64) {
	dearness := 0.0
	if m.PriceIn != nil && m.PriceOut != nil {
		// Agents read far more than they write.
		dearness = math.Log(max(0.9**m.PriceIn+0.1**m.PriceOut, leastPrice) / usualPrice)
	}
	ability, logCost = abilityPerLogPrice*dearness, costPerLogPrice*dearness
	if m.Intelligence > 0 {
		ability = m.Intelligence - 7
	}
	if m.Cheapness > 0 {
		logCost = (6 - m.Cheapness) / 3
	}
	effort := float64(m.Effort)
	return usualAbility + ability + 0.3*effort, math.Log(usualCostUSD) + logCost + 0.3*effort
}

// reading is a first guess at a quantity, and a Gaussian likelihood of it.
type reading struct{ guess, precision, pull float64 }

// offset estimates the error that all models' guesses share, such as this user's tasks being harder or longer than usual.
type offset struct{ ownVariance, precision, pull float64 }

func newOffset(ownSpread, sharedSpread float64) offset {
	return offset{ownVariance: ownSpread * ownSpread, precision: 1 / (sharedSpread * sharedSpread)}
}

func (o *offset) add(r reading) {
	trust := 1 / (1 + r.precision*o.ownVariance)
	o.precision += trust * r.precision
	o.pull += trust * (r.pull - r.precision*r.guess)
}

func (o *offset) posterior(r reading) normal {
	trust := 1 / (1 + r.precision*o.ownVariance)
	return normal{
		mean:     trust * (r.guess + o.pull/o.precision + r.pull*o.ownVariance),
		variance: trust * (o.ownVariance + trust/o.precision),
	}
}

func (s *State) beliefs(models []Model) []belief {
	abilities, costs := newOffset(abilitySpread, sharedAbilitySpread), newOffset(costSpread, sharedCostSpread)
	readings := make([][2]reading, len(models))
	perAttempt := 1 / (attemptCostSpread * attemptCostSpread)
	for i, model := range models {
		seen := s.Models[model.ID]
		ability, logCost := model.guess()
		readings[i] = [2]reading{{ability, seen.Precision, seen.Pull}, {logCost, seen.Costs * perAttempt, seen.LogCost * perAttempt}}
		abilities.add(readings[i][0])
		costs.add(readings[i][1])
	}
	beliefs := make([]belief, len(models))
	for i, r := range readings {
		beliefs[i] = belief{abilities.posterior(r[0]), costs.posterior(r[1])}
	}
	return beliefs
}

// strongest is the index of the model with the highest expected ability.
func strongest(beliefs []belief) (best int) {
	for i, b := range beliefs {
		if b.ability.mean > beliefs[best].ability.mean {
			best = i
		}
	}
	return best
}
