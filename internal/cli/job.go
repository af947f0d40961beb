package cli

import "github.com/spf13/cobra"

func jobCommands(*app) []*cobra.Command { return nil }
