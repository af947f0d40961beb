package cli

import (
	"context"

	"github.com/spf13/cobra"
)

// runEntry answers the invocations that need no command tree: a shim's name, and a run's supervisor.
func runEntry(context.Context, *app, []string) (handled bool, err error) { return false, nil }

func runCommands(*app) []*cobra.Command { return nil }
