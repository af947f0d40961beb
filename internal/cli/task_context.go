package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/convene-dev/convene/internal/brief"
	"github.com/convene-dev/convene/internal/plain"
	"github.com/convene-dev/convene/internal/task"
)

func taskFieldCommands(a *app) []*cobra.Command {
	setter := func(use, short, key string) *cobra.Command {
		return oneTaskCommand(a, use, short, 2, 2, func(c projectCall, t *task.Task) error { return t.Set(c.ctx, c.args[1], key) })
	}
	var unpin bool
	pin := projectCommand(a, "workflow [ID]", "Have this conversation's task follow workflows/ID.md", 0, 1, func(c projectCall) error {
		t, err := c.task("")
		if err == nil && c.arg(0) != "" {
			_, err = c.project.WorkflowVariant(c.arg(0))
		}
		if err == nil && (unpin || c.arg(0) != "") {
			err = t.Set(c.ctx, c.arg(0), "workflow")
		}
		if err == nil {
			c.printf("%s\n", c.project.Shown(c.project.WorkflowFile(t)))
		}
		return err
	})
	pin.Flags().BoolVar(&unpin, "clear", false, "follow the project's workflow again")
	return []*cobra.Command{
		setter("set-branch TASK BRANCH", "Record the task's branch", "branch"),
		setter("set-base-branch TASK BRANCH", "Record the branch that the task merges into", "base_branch"),
		setter("set-scope TASK SCOPE", "Record the task's scope", "scope"),
		oneTaskCommand(a, "set-meta TASK KEY VALUE", "Store a value under meta", 3, 3, func(c projectCall, t *task.Task) error {
			return t.Set(c.ctx, c.args[2], "meta", c.args[1])
		}),
		oneTaskCommand(a, "artifact-locale [TASK [LANGUAGE]]", "Print or set the language of the task's documents", 0, 2, func(c projectCall, t *task.Task) (err error) {
			if len(c.args) == 2 {
				err = t.Set(c.ctx, c.args[1], "meta", "artifact_locale")
			}
			c.printf("%s\n", cmp.Or(t.Meta("artifact_locale"), "not set"))
			return err
		}),
		pin,
	}
}

func taskContextCommands(a *app) []*cobra.Command {
	add := oneTaskCommand(a, "add-context TASK implement|check PATH [REASON]", "List a file or directory that a role must read", 3, 4, func(c projectCall, t *task.Task) error {
		manifest, err := task.ParseManifest(c.args[1])
		if err != nil {
			return err
		}
		added, err := t.AddContext(c.ctx, manifest, c.args[2], c.arg(3))
		if err == nil && !added {
			c.notef("%s already lists %s.\n", manifest, c.args[2])
		}
		return err
	})
	removed := &cobra.Command{Use: "init-context", Hidden: true, DisableFlagParsing: true, RunE: func(*cobra.Command, []string) error {
		return errors.New("init-context was removed, since create writes the manifests; fill them with `convene task add-context`")
	}}
	return []*cobra.Command{
		add, removed, taskDispatchPromptCommand(a),
		oneTaskCommand(a, "list-context [TASK]", "List the manifests' rows", 0, 1, listContext),
		oneTaskCommand(a, "validate [TASK]", "Check that every row of the manifests can be used", 0, 1, validateContext),
	}
}

func listContext(c projectCall, t *task.Task) error {
	for _, manifest := range []task.Manifest{task.ImplementManifest, task.CheckManifest} {
		entries := t.Entries(manifest)
		c.printf("%s: %s\n", manifest, plain.Count(len(entries), "row"))
		for _, entry := range entries {
			if entry.Problem != "" {
				entry.Reason += " [" + entry.Problem + "]"
			}
			c.printf("  %s  %s\n", entry.Path, entry.Reason)
		}
	}
	return nil
}

func validateContext(c projectCall, t *task.Task) error {
	rows, unusable := 0, 0
	for _, manifest := range []task.Manifest{task.ImplementManifest, task.CheckManifest} {
		for _, entry := range t.Entries(manifest) {
			if rows++; entry.Problem != "" {
				c.printf("%s:%d: %s: %s\n", manifest, entry.Line, entry.Path, entry.Problem)
				unusable++
			}
		}
	}
	if unusable > 0 {
		return fmt.Errorf("%s cannot be used; correct or remove each", plain.Count(unusable, "row"))
	}
	c.printf("%s, all valid\n", plain.Count(rows, "row"))
	return nil
}

func taskDispatchPromptCommand(a *app) *cobra.Command {
	var request brief.Request
	use := "generate-dispatch-prompt TASK implement|check|research|review"
	command := oneTaskCommand(a, use, "Print a subagent's whole prompt", 2, 2, func(c projectCall, t *task.Task) (err error) {
		if request.Role, err = brief.ParseRole(c.args[1]); err != nil {
			return err
		}
		prompt, err := brief.Dispatch(t, request)
		c.printf("%s", prompt)
		return err
	})
	command.Flags().StringVar(&request.Assignment, "scope", "", "the part of the task that this subagent is to do")
	command.Flags().BoolVar(&request.Finish, "finish", false, "make a check the final one")
	command.Flags().IntVar(&request.Limit, "max-chars", 0, "the most that the prompt may hold")
	return command
}
