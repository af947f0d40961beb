package check

import (
	"context"
	"slices"
	"strings"

	"github.com/convene-dev/convene/internal/config"
)

const pytestFoundNoTests = 5

// tryNewTests runs the added and edited tests against the base's code, and stops at the first that fails there.
func (x *examination) tryNewTests(ctx context.Context, checks []config.Check) error {
	written := where(x.edits, func(e edit) bool {
		return e.kind != definition && !e.removed && (!e.inline() || !e.added && strings.TrimSpace(e.after) != "")
	})
	if len(written) == 0 {
		return nil
	}
	commit := ""
	for _, check := range checks {
		concerned := concerning(written, check.Run)
		if onlyLints(check.Run) || len(concerned) == 0 {
			continue
		} else if x.changesNoCode() {
			x.report.NewTests = NewTestsPass
			return nil
		}
		var err error
		if commit == "" {
			edits := where(x.edits, func(e edit) bool { return !e.inline() || !e.added })
			if commit, err = x.combine(ctx, x.base, x.head, edits, func(e edit) string { return e.advanced }); err != nil {
				return err
			}
		}
		command := check.Run
		if !slices.ContainsFunc(concerned, func(e edit) bool { return e.kind != test || e.inline() }) {
			if command = narrow(check.Run, x.Repo.FS(ctx, commit), paths(concerned)); command == "" {
				continue
			}
		}
		run, err := x.run(ctx, commit, check, command, "base-code")
		if err != nil {
			return err
		}
		before, known := x.baseline.find(check.Run)
		switch newlyFailing := func(name string) bool { return before.Tests[name] != Failed }; {
		case runnerOf(command).language == python && run.ExitCode == pytestFoundNoTests:
		case run.OK && x.report.NewTests == "":
			x.report.NewTests = NewTestsPass
		case run.OK:
		case before.OK || !known || slices.ContainsFunc(run.Failed, newlyFailing):
			x.report.NewTests = NewTestsFail
			return nil
		default:
			x.report.NewTests = NewTestsUnclear
		}
	}
	return nil
}
