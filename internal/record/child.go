package record

import (
	"fmt"
	"strings"
)

// Child is one child of a plan. One that has not started has no job id.
type Child struct {
	Task      string   `json:"task"`
	Title     string   `json:"title"`
	JobID     string   `json:"job_id"`
	Outcome   Outcome  `json:"outcome"`
	DependsOn []string `json:"depends_on"`
	// Stage is its place in the plan: waiting, working, queued, merging, integrated or held.
	Stage  string `json:"stage"`
	Reason string `json:"reason,omitempty"`
	// Doing is its job's present step.
	Doing        string  `json:"doing,omitempty"`
	KnownCostUSD float64 `json:"known_cost_usd"`
	Unpriced     bool    `json:"unpriced,omitempty"`
	Tokens       int64   `json:"tokens"`
}

// Status is the outcome, or for a verified child how far it has come since.
func (c Child) Status() string {
	if c.Outcome == Verified {
		return c.Stage
	}
	return string(c.Outcome)
}

// Tally counts a plan's children by status.
func (j *Job) Tally() string {
	var order []string
	counts := map[string]int{}
	for _, child := range j.Children {
		if counts[child.Status()]++; counts[child.Status()] == 1 {
			order = append(order, child.Status())
		}
	}
	for i, status := range order {
		order[i] = fmt.Sprintf("%d %s", counts[status], status)
	}
	return strings.Join(order, ", ")
}
