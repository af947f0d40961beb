package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/convene-dev/convene/internal/dispatch"
)

// runEntry answers the invocations that need no command tree: a shim's name, and a run's supervisor.
func runEntry(ctx context.Context, a *app, argv []string) (handled bool, err error) {
	if len(argv) == 2 && argv[1] == dispatch.SupervisorArg {
		return true, dispatch.Supervise(ctx, a.stdin, a.stdout)
	}
	return false, nil
}

func runCommands(*app) []*cobra.Command { return nil }
