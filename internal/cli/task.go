package cli

import "github.com/spf13/cobra"

func taskCommands(*app) []*cobra.Command { return nil }
