package install

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/convene-dev/convene/internal/brief"
	"github.com/convene-dev/convene/internal/config"
	"github.com/convene-dev/convene/internal/host"
	"github.com/convene-dev/convene/internal/host/cursor"
	"github.com/convene-dev/convene/internal/task"
)

// Dispatch is a subagent that Cursor is about to start.
type Dispatch struct {
	cursor.Request
	// Task defaults to the conversation's.
	Task, Assignment string
	DryRun           bool
}

// PlanDispatch picks the method, builds the prompt and makes any temporary change. The plan carries the
// prompt because a further convene command to fetch it would end an overlay.
func PlanDispatch(ctx context.Context, dir string, home config.Home, d Dispatch) (cursor.Plan, error) {
	project, err := task.Open(dir, home)
	if err != nil {
		return cursor.Plan{}, err
	}
	plan, err := cursor.Decide(project.Folder, d.Request)
	if err != nil {
		return plan, err
	}
	t, err := namedOrActive(project, d.Task)
	if err != nil {
		return plan, err
	}
	if plan.Prompt = d.Assignment; t != nil {
		if plan.Prompt, err = brief.Dispatch(t, brief.Request{Role: brief.Role(plan.Role), Assignment: d.Assignment}); err != nil {
			return plan, err
		}
	}
	if plan.Method == cursor.Manual {
		plan.Prompt = forNewChat(plan.Prompt, host.Instructions(plan.Role, filepath.Base(project.Folder)))
	}
	if d.DryRun {
		return plan, nil
	}
	return plan, cursor.Prepare(ctx, project.Folder, plan)
}

func namedOrActive(project *task.Project, name string) (*task.Task, error) {
	if name != "" {
		return project.Resolve(name)
	}
	return project.Active(task.Identity{}.Key())
}

// forNewChat puts the task on the first line, and adds what an agent's definition would have said.
func forNewChat(prompt, instructions string) string {
	if rest, marked := strings.CutPrefix(prompt, brief.Marker+"\n"); marked {
		first, rest, _ := strings.Cut(rest, "\n")
		prompt = first + "\n" + brief.Marker + "\n" + rest
	}
	return strings.TrimSpace(prompt + "\n" + instructions)
}
