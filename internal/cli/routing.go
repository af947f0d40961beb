package cli

import "github.com/spf13/cobra"

func routingCommands(a *app) []*cobra.Command {
	return []*cobra.Command{
		parentCommand("route", "See how models are chosen, and how they have done", replayCommand(a)),
		trustCommand(a),
	}
}
