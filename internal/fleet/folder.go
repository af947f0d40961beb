// Package fleet runs jobs and plans on many machines. Temporal workflows drive the same state machines as the local
// driver, and workers perform the same steps. Temporal sees only ids, hashes, counts and enums: code and text travel
// through a git remote.
package fleet

import (
	"maps"
	"slices"
	"strings"

	"github.com/convene-dev/convene/internal/job"
	"github.com/convene-dev/convene/internal/plan"
)

// Folder is all that the fleet knows of a job. Between workflows it is kept as a blob in git.
type Folder struct {
	// State has no Base in a child that has not begun.
	State      *job.State `json:"state"`
	Papers     Papers     `json:"papers"`
	NeedsTrust bool       `json:"needs_trust,omitempty"`
	Places     Places     `json:"places"`
}

// Graph is all that the fleet knows of a plan's children.
type Graph struct {
	State *plan.State `json:"state"`
	// Folders are the children's, as each last ended.
	Folders []string `json:"folders"`
	// Leases names the workers on which each verified child keeps checkouts, in case it is sent back.
	Leases map[int][]string `json:"leases"`
}

// Papers gives the git blobs that hold each of a job's papers. A review has one for each seat, and a step that had
// nothing to say has none.
type Papers map[string][]string

// The papers that only a fleet has.
const (
	graphPaper   = "graph"
	placesPaper  = "places"
	problemPaper = "problem"
)

// unperformed stands for the blob of a step that no worker could perform.
const unperformed = "unperformed"

func (p Papers) blobs() []string {
	return slices.DeleteFunc(slices.Concat(slices.Collect(maps.Values(p))...), func(blob string) bool { return blob == unperformed })
}

// commitsOf lists the commits that a job's steps work from.
func commitsOf(state *job.State) []string {
	return slices.DeleteFunc([]string{state.Base, state.Head, state.MergeWith}, func(commit string) bool { return commit == "" })
}

// rootOf is the id of the topmost plan that a job belongs to, or its own.
func rootOf(jobID string) string {
	root, _, _ := strings.Cut(jobID, "-")
	return root
}

// beneath names the workflow that performs one step of another.
func beneath(workflowID, stepKey string) string { return workflowID + "/" + stepKey }
