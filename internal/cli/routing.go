package cli

import "github.com/spf13/cobra"

func routingCommands(*app) []*cobra.Command { return nil }
