package cli

import "github.com/spf13/cobra"

func routingCommands(a *app) []*cobra.Command { return []*cobra.Command{trustCommand(a)} }
