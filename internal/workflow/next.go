package workflow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/convene-dev/convene/internal/plain"
	"github.com/convene-dev/convene/internal/task"
)

// The steps that code can tell a task is at, by their numbers in workflow.md.
const (
	stepCreate       = "1.0"
	stepRequirements = "1.1"
	stepContext      = "1.3"
	stepApprove      = "1.4"
	stepImplement    = "2.1"
	stepCheck        = "2.2"
	stepSpecs        = "3.3"
	stepCommit       = "3.4"
	stepWrapUp       = "3.5"
)

// listedTasks is how many open tasks a conversation is told about.
const listedTasks = 8

// Step is the one thing to do next.
type Step struct {
	Task    string       `json:"task,omitempty"`
	Status  string       `json:"status"`
	Profile task.Profile `json:"profile,omitempty"`
	// ID is the step's number in workflow.md. It is empty when the next thing is not one of its steps.
	ID    string `json:"step,omitempty"`
	Title string `json:"title,omitempty"`
	// Why holds the facts that lead to this step.
	Why []string `json:"why"`
	// Text is the step's instructions, from workflow.md.
	Text string `json:"text,omitempty"`
}

func (s Step) String() string {
	var out strings.Builder
	if s.Task != "" {
		fmt.Fprintf(&out, "Task: %s (%s, %s)\n", s.Task, s.Status, s.Profile)
	}
	if s.ID != "" {
		fmt.Fprintln(&out, strings.TrimSpace("Next: step "+s.ID+" "+s.Title))
	}
	for _, fact := range s.Why {
		fmt.Fprintf(&out, "- %s\n", fact)
	}
	if s.Text != "" {
		fmt.Fprintf(&out, "\n%s\n", s.Text)
	}
	return out.String()
}

func at(id string, why ...string) Step { return Step{ID: id, Why: why} }

// Continue is the next step for a conversation: in the task that reference names, or else in its own.
func Continue(ctx context.Context, p *task.Project, key task.Key, reference string, platform Platform) (Step, error) {
	t, err := p.Active(key)
	var why []string
	if reference != "" {
		t, err = p.Resolve(reference)
		// Words that name no task are a request for new work.
		if errors.Is(err, task.ErrNotFound) && strings.Contains(reference, " ") {
			why, err = []string{"The request: " + plain.Line(reference, 2000)}, nil
		}
	}
	if stale, ok := errors.AsType[*task.StaleError](err); ok {
		why, err = []string{stale.Error()}, nil
	}
	if err != nil {
		return Step{}, err
	}
	if t != nil {
		return Next(ctx, t, platform)
	}
	step := at(stepCreate, append(why, "No task is active in this conversation.")...)
	if open := openTasks(p); open != "" {
		step.Why = append(step.Why, open)
	}
	step.Status = noTask
	Load(p, nil).describe(&step, platform)
	return step, nil
}

// Next works out a task's next step from its status, files, gates and jobs.
func Next(ctx context.Context, t *task.Task, platform Platform) (Step, error) {
	w := Load(t.Project, t)
	step, err := w.next(ctx, t)
	step.Task, step.Status, step.Profile = t.Project.Shown(t.Dir), t.Status, t.Profile()
	w.describe(&step, platform)
	step.Text = strings.ReplaceAll(step.Text, " TASK", " "+step.Task)
	if step.Task != t.Path() || strings.ContainsAny(step.Task, " '\"$&;|<>()`*") {
		step.Text = strings.ReplaceAll(step.Text, " "+step.Task, " '"+strings.ReplaceAll(step.Task, "'", `'\''`)+"'")
	}
	return step, err
}

// describe adds the step's text. Code cannot tell whether a step that a project added is done,
// so a required one is printed with the known step that it follows.
func (w Workflow) describe(step *Step, platform Platform) {
	sections := w.Sections()
	first := slices.IndexFunc(sections, func(s Section) bool { return s.ID == step.ID })
	if first < 0 {
		return
	}
	step.Title, step.Text = sections[first].Title, sections[first].Text(platform)
	known := []string{stepCreate, stepRequirements, stepContext, stepApprove, stepImplement, stepCheck, stepSpecs, stepCommit, stepWrapUp}
	for _, section := range sections[first+1:] {
		if slices.Contains(known, section.ID) {
			break
		}
		if section.Required {
			step.Text += "\n\n" + section.Text(platform)
		}
	}
}

func (w Workflow) has(id string) bool {
	return slices.ContainsFunc(w.Sections(), func(section Section) bool { return section.ID == id })
}

func (w Workflow) next(ctx context.Context, t *task.Task) (Step, error) {
	job, _ := t.LastJob()
	switch {
	case t.Archived():
		return at("", "The task is archived. Nothing is left to do."), nil
	case job.State == task.JobRunning:
		return at("", fmt.Sprintf("Job %s is running. Wait for it with `convene job wait %[1]s`, and start no other work on the task.", job.ID)), nil
	case t.Status == task.Planning:
		return w.planning(t), nil
	case t.Status == task.InProgress:
		return w.execution(ctx, t, job)
	case t.Status == task.Completed:
		return at(stepWrapUp, "The task is completed but not archived."), nil
	}
	step := at("", fmt.Sprintf("The status %q is the project's own.", t.Status))
	step.Text = w.State(t.Status)
	return step, nil
}

func (w Workflow) planning(t *task.Task) Step {
	if notReady, ok := errors.AsType[*task.NotReady](t.CheckPlan()); ok {
		return at(stepRequirements, notReady.Problems...)
	}
	if t.Unfinished() {
		return at(stepRequirements, "prd.md still has TBD lines")
	}
	if w.has(stepContext) && t.Uncurated(task.ImplementManifest) {
		hasSpecs := slices.ContainsFunc(t.Project.Specs(), func(spec task.Spec) bool { return !strings.HasSuffix(spec.File, "spec/guides/index.md") })
		if profile := t.Profile(); profile == task.Full || profile == task.Lite && hasSpecs {
			return at(stepContext, "The plan is written, and implement.jsonl lists nothing yet.")
		}
	}
	return at(stepApprove, "The plan is ready for the user's approval.")
}

func (w Workflow) execution(ctx context.Context, t *task.Task, job task.JobNote) (Step, error) {
	if open := t.OpenQuestions(); len(open) > 0 {
		return at(stepRequirements, append([]string{"High-impact questions are open:"}, open...)...), nil
	}
	if t.Profile() != task.Lite && t.ApprovalStale() {
		return at(stepApprove, "The plan changed after it was approved."), nil
	}
	entry := t.Entry()
	if entry != nil && entry.State.Settled() {
		return at(stepWrapUp, fmt.Sprintf("Its parent has marked it %s.", entry.State)), nil
	}
	gates, err := t.Gates(ctx)
	if err != nil {
		return Step{}, err
	}
	gates = slices.DeleteFunc(gates, func(gate task.Standing) bool { return gate.State == task.GateOpen })
	missing := t.MissingEvidence()
	unchecked := slices.DeleteFunc(slices.Clone(missing), func(label task.Label) bool { return label == task.Learning })
	work, err := t.Work(ctx)
	if err != nil {
		return Step{}, err
	}
	// Changes made by hand mean that the user has taken over from a job that did not deliver.
	if takenOver := job.State != task.JobVerified && len(work.Own) > 0; len(gates)+len(unchecked) > 0 && !takenOver {
		if step, found := afterJob(job); found {
			return step, nil
		}
	}
	if t.Profile() == task.Parent {
		if step, err := withChildren(t); err != nil || step.ID != "" {
			return step, err
		}
	}
	if entry != nil && entry.State == task.StateChanges {
		return at(stepImplement, "Its parent asked for changes: "+entry.Reason), nil
	}
	if len(gates)+len(unchecked) > 0 {
		return unverified(t, work, gates, unchecked), nil
	}
	if len(missing) > 0 && w.has(stepSpecs) {
		return at(stepSpecs, "The work is checked. verify.md does not say yet what was learnt."), nil
	}
	if len(work.Own) > 0 {
		step := at(stepCommit, "The task's uncommitted paths: "+plain.List(work.Own, 50))
		if len(work.Unrelated) > 0 {
			step.Why = append(step.Why, "Unrelated, to be left alone: "+plain.List(work.Unrelated, 20))
		}
		return step, nil
	}
	if entry != nil {
		return handOver(t, entry), nil
	}
	return at(stepWrapUp, "The work is checked and committed."), nil
}

// afterJob is what the task's last job needs from a person, if anything.
func afterJob(job task.JobNote) (Step, bool) {
	advice := "ended " + job.State + ". See why with `convene job show %[1]s`; then resume it with `convene job resume %[1]s`, or carry on by hand."
	switch {
	case job.ID == "" || job.Landed || job.State == task.JobDiscarded:
		return Step{}, false
	case job.State == task.JobInterrupted:
		advice = "was interrupted. Continue it with `convene job resume %[1]s`."
	case job.State == task.JobBlocked:
		advice = "is blocked on a question. Show the user `convene job show %[1]s`, then run `convene job resume %[1]s -m ANSWER`."
	case job.State == task.JobVerified:
		advice = "is verified but not landed. Once the user agrees, run `convene job land %[1]s`."
	}
	return at("", fmt.Sprintf("Job %[1]s "+advice, job.ID)), true
}

func withChildren(t *task.Task) (Step, error) {
	m, err := t.Map()
	if err != nil {
		return Step{}, err
	}
	var facts []string
	for _, child := range m.Children {
		fact := fmt.Sprintf("Child %s is %s", child.ID, child.State)
		switch unmet := m.Unmet(child); {
		case child.State.Settled():
			continue
		case len(unmet) > 0:
			fact += ", and needs " + plain.List(unmet, 3) + " first"
		case child.State == task.StateReview:
			fact += fmt.Sprintf(": `convene task review-child %s %s`", t.Name, child.ID)
		case child.State == task.StateAccepted || child.State == task.StateIntegrating:
			fact += fmt.Sprintf(": `convene task integrate-child %s %s`", t.Name, child.ID)
		case child.Reason != "":
			fact += ": " + plain.Line(child.Reason, 200)
		}
		facts = append(facts, fact)
	}
	const listed = 20
	if len(facts) > listed {
		facts = append(facts[:listed], fmt.Sprintf("and %d more; see `convene task parent-status %s`", len(facts)-listed, t.Name))
	}
	if len(facts) == 0 {
		return Step{}, nil
	}
	return at(stepImplement, facts...), nil
}

func unverified(t *task.Task, work task.Work, gates []task.Standing, missing []task.Label) Step {
	var why []string
	recorded := false
	for _, gate := range gates {
		if gate.State == task.GateFailed && gate.Record.RootCause != nil {
			switch *gate.Record.RootCause {
			case task.ContractDefect:
				if gate.Record.ContractFingerprint == t.PlanFingerprint() {
					return at(stepRequirements, gate.String())
				}
			case task.ImplementationDefect:
				if !gate.CodeChanged && gate.Record.JobID == "" {
					return at(stepImplement, gate.String())
				}
			}
		}
		why, recorded = append(why, gate.String()), recorded || gate.Record != nil
	}
	untouched := len(work.Own)+len(work.Commits) == 0
	if untouched && !recorded && t.Profile() != task.Parent && slices.Contains(missing, task.Validation) {
		return at(stepImplement, "No code has changed since the task started.")
	}
	if !untouched && !recorded {
		why = append([]string{"Code has changed. If the implementation is not complete, complete it first."}, why...)
	}
	for _, label := range missing {
		why = append(why, fmt.Sprintf("verify.md has no %q line", label+":"))
	}
	return at(stepCheck, why...)
}

func handOver(t *task.Task, entry *task.Child) Step {
	if entry.State == task.StateReview || entry.State == task.StateAccepted || entry.State == task.StateIntegrating {
		return at("", fmt.Sprintf("The child is %s, and the next move is its parent's: `convene continue %s`.", entry.State, t.Parent))
	}
	return at("", fmt.Sprintf("The work is checked and committed. Write handoff.md, then run `convene task set-child-state %s %s review --evidence handoff.md`.", t.Parent, t.Name))
}
