package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/convene-dev/convene/internal/job"
	"github.com/convene-dev/convene/internal/plan"
)

// childInterval is how often each running child of a plan is looked at.
const childInterval = 3 * time.Second

var errNoAnswer = errors.New("no worker answered")

// mirror copies a fleet's job into this machine's record, where every command finds it like any other.
type mirror struct {
	temporal client.Client
	shelf    *shelf
	// copied gives the blobs of each paper that is in the record, by job and name.
	copied map[[2]string][]string
	// running are the children that are held while they work, and ended the folder in which each was last seen to end.
	running map[string]*job.Held
	ended   map[string]string
	// looked is when each running child last answered.
	looked map[string]time.Time
}

func newMirror(temporalClient client.Client, held *job.Held) *mirror {
	return &mirror{
		temporal: temporalClient, shelf: newShelf(remote{held.Repo(), held.Spec.Fleet.Remote}, held.Spec.ID),
		copied: map[[2]string][]string{}, running: map[string]*job.Held{}, ended: map[string]string{}, looked: map[string]time.Time{},
	}
}

func (m *mirror) releaseAll() {
	for _, held := range m.running {
		held.Release()
	}
	clear(m.running)
}

// query returns nil for a workflow that has not begun, or has not loaded its state.
func query[T any](ctx context.Context, temporalClient client.Client, workflowID string) (state *T, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryPatience)
	defer cancel()
	answer, err := temporalClient.QueryWorkflow(ctx, workflowID, "", stateQuery)
	if isNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, errNoAnswer
	}
	return state, answer.Get(&state)
}

// look copies a job that is running. One that has ended is left until its folder is on the shelf.
func (m *mirror) look(ctx context.Context, held *job.Held, workflowID string) error {
	folder, err := query[Folder](ctx, m.temporal, workflowID)
	if folder == nil || folder.State.Finished {
		return err
	}
	return m.copy(ctx, held, folder)
}

// copy records a job's papers and children first, and its state last, so that it can be cut short anywhere.
func (m *mirror) copy(ctx context.Context, held *job.Held, folder *Folder) error {
	state := folder.State
	if err := m.shelf.need(ctx, append(folder.Papers.blobs(), commitsOf(state)...)...); err != nil {
		return err
	}
	papers := newDesk(m.shelf, folder.Papers)
	for _, name := range without(state.PaperNames(), job.SpecPaper) {
		if known, copied := m.copied[[2]string{state.ID, name}]; copied && slices.Equal(known, folder.Papers[name]) {
			continue
		}
		body, err := papers.Get(name)
		if err == nil {
			err = held.Papers.Put(name, body)
		}
		if err != nil {
			return fmt.Errorf("cannot copy the record %q of job %s: %w", name, state.ID, err)
		}
		m.copied[[2]string{state.ID, name}] = folder.Papers[name]
	}
	places, _ := json.Marshal(folder.Places)
	if err := held.Papers.Put(placesPaper, places); err != nil {
		return err
	}
	if err := m.copyPlan(ctx, held, folder); err != nil {
		return err
	}
	if state.Rules.Land = held.State.Rules.Land; state.Rules.Land && state.Verified() && state.Landing == "" {
		state.Finished = false // the local driver lands it, and finishes again
	}
	var notes []string
	if worker := folder.Places.Failing; worker != "" && !state.Finished {
		notes = []string{"A step failed on the worker " + worker + ", and is being tried again. Its log says why."}
	}
	return held.Adopt(ctx, state, notes...)
}

func childrenStep(state *job.State) (job.Step, bool) {
	for _, step := range slices.Backward(state.Steps) {
		if step.Kind == job.Children {
			return step, true
		}
	}
	return job.Step{}, false
}

func (m *mirror) copyPlan(ctx context.Context, held *job.Held, folder *Folder) (err error) {
	step, begun := childrenStep(folder.State)
	if known, _ := childrenStep(held.State); !begun || step.Done && known.Done && known.Key == step.Key {
		return nil
	}
	var graph *Graph
	workflowID := beneath(folder.State.Workflow, step.Key)
	if step.Done {
		graph, err = readJSON[Graph](ctx, m.shelf, folder.Papers[graphPaper][0])
	} else {
		graph, err = query[Graph](ctx, m.temporal, workflowID)
	}
	if graph == nil || err != nil || graph.State.Head == "" {
		return err
	}
	if step.Done && slices.Contains(folder.Papers[step.Key], unperformed) {
		// The plan's workflow broke, so the graph on the shelf is older than the one here.
		_, err := m.windUpPlan(ctx, held)
		return err
	}
	if err := m.shelf.need(ctx, graph.State.Head); err != nil {
		return err
	}
	board := plan.NewBoard(ctx, held)
	for i := range graph.Folders {
		if err = m.copyChild(ctx, held, graph, i, workflowID, board); err != nil {
			break
		}
	}
	if err == nil {
		board.Show(graph.State)
		err = errors.Join(graph.State.Save(held.Papers), held.MoveBranch(ctx, graph.State.Head))
	}
	if err = cmp.Or(err, board.Close()); err != nil || !step.Done || board.Holdups() == "" || graph.State.Broken {
		return err
	}
	// Only here are all the children's reasons at hand.
	_, err = held.Worker().ConcludeChildren(ctx, folder.State, step, graph.State.Conclusion(), board.Holdups())
	return err
}

func (m *mirror) copyChild(ctx context.Context, parent *job.Held, graph *Graph, place int, planID string, board *plan.Board) (err error) {
	id, child := graph.State.JobID(place), graph.State.Children[place]
	var folder *Folder
	at := slices.IndexFunc(graph.State.Pending, func(step plan.Step) bool { return step.Batch == nil && step.Child == place })
	if at >= 0 {
		workflowID := beneath(planID, graph.State.Pending[at].Key)
		if held := m.running[id]; held != nil && held.StopRequested() {
			err = m.temporal.CancelWorkflow(ctx, workflowID, "")
		}
		if err != nil || time.Since(m.looked[workflowID]) < childInterval {
			return err
		}
		if folder, err = query[Folder](ctx, m.temporal, workflowID); folder == nil || folder.State.Finished {
			return err
		}
		m.looked[workflowID] = time.Now()
	} else if child.Outcome == "" || m.ended[id] == graph.Folders[place] && m.running[id] == nil {
		return nil
	} else if folder, err = readJSON[Folder](ctx, m.shelf, graph.Folders[place]); err != nil {
		return err
	}
	held, err := m.hold(ctx, parent, id, folder)
	if held == nil {
		board.Explain(place, "its workflow was terminated, or no worker could read it from the remote")
		return err
	}
	known := held.State
	switch newer := len(folder.State.Steps) - len(known.Steps); {
	case at >= 0 || newer > 0 || newer == 0 && !known.Finished && folder.State.Finished:
		err = m.copy(ctx, held, folder)
	case !known.Finished:
		err = m.windUp(ctx, held, "its workflow ended without a result")
	}
	if err == nil && at < 0 {
		if delete(m.running, id); held.State != known || !known.Finished {
			_, err = held.Drive(ctx, nil) // all that is left to do is to write its evidence into its task
		}
		held.Release()
		m.ended[id] = graph.Folders[place]
	}
	board.Follow(place, held.Job())
	return err
}

// hold returns nil for a child that never began.
func (m *mirror) hold(ctx context.Context, parent *job.Held, id string, folder *Folder) (held *job.Held, err error) {
	if held = m.running[id]; held != nil {
		return held, nil
	}
	if held, err = parent.HoldBegunChild(ctx, id); held == nil && err == nil && folder != nil && folder.State.Base != "" {
		held, err = m.create(ctx, parent, folder)
	}
	if err != nil || held == nil {
		return nil, err
	}
	m.running[id] = held
	return held, nil
}

func (m *mirror) create(ctx context.Context, parent *job.Held, folder *Folder) (*job.Held, error) {
	if err := m.shelf.need(ctx, commitsOf(folder.State)...); err != nil {
		return nil, err
	}
	spec, err := readJSON[job.Spec](ctx, m.shelf, folder.Papers[job.SpecPaper][0])
	if err != nil {
		return nil, err
	}
	return parent.CreateCopy(ctx, spec, folder.State)
}

// windUp ends a job whose workflow is gone, as it was last seen: stopped, or failed if there is a problem to name.
// What its steps had pushed stays on the remote.
func (m *mirror) windUp(ctx context.Context, held *job.Held, problem string) (err error) {
	state := held.State
	if problem == "" {
		state.Stop()
	} else if len(state.Pending()) == 0 {
		state.Advance(time.Now(), 0) // a failure needs a step to belong to
	}
	for _, step := range state.Pending() {
		result := job.Result{Aborted: problem == "", Broke: problem != ""}
		var children *plan.State
		if step.Kind == job.Finish {
			continue
		} else if step.Kind == job.Children {
			children, err = m.windUpPlan(ctx, held)
		}
		if children != nil && err == nil {
			result, err = held.Worker().ConcludeChildren(ctx, state, step, children.Conclusion(), problem)
		} else if err == nil {
			err = held.Papers.Put(step.Key, job.AccountOf(problem))
		}
		if err != nil {
			return err
		}
		state.Apply(step, result)
	}
	state.Stop()
	state.Workflow = ""
	return held.Adopt(ctx, state)
}

func (m *mirror) windUpPlan(ctx context.Context, parent *job.Held) (*plan.State, error) {
	state, err := plan.LoadState(parent.Papers)
	if state == nil {
		return nil, err
	}
	state.Stop()
	for _, step := range slices.Clone(state.Pending) {
		var result plan.Result
		if step.Batch == nil {
			if result, err = m.windUpChild(ctx, parent, state.JobID(step.Child)); err != nil {
				return nil, err
			}
		}
		state.Apply(step, result)
	}
	board := plan.NewBoard(ctx, parent)
	board.Show(state)
	return state, errors.Join(state.Save(parent.Papers), board.Close())
}

func (m *mirror) windUpChild(ctx context.Context, parent *job.Held, id string) (plan.Result, error) {
	held, err := m.hold(ctx, parent, id, nil)
	if held == nil {
		return plan.Result{}, err
	}
	defer held.Release()
	if delete(m.running, id); held.State.Finished {
		return plan.Result{}, nil // the step had not reached it
	}
	if err = m.windUp(ctx, held, ""); err == nil {
		_, err = held.Drive(ctx, nil)
	}
	if err != nil {
		return plan.Result{}, err
	}
	return plan.ResultOf(held.State), nil
}
