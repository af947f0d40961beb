package cli

import (
	"github.com/spf13/cobra"

	"github.com/convene-dev/convene/internal/doctor"
)

func doctorCommand(a *app) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "doctor", Short: "Check the harnesses and the rest of the set-up", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report := doctor.Examine(cmd.Context(), a.home, a.dir)
			if asJSON {
				if err := a.printJSON(report); err != nil {
					return err
				}
			} else {
				printFindings(a, report.Findings)
			}
			if !report.OK {
				return exitStatus(exitUsage)
			}
			return nil
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func printFindings(a *app, findings []doctor.Finding) {
	width := 0
	for _, finding := range findings {
		width = max(width, len(finding.Subject))
	}
	for _, finding := range findings {
		a.printf("%-7s  %-*s  %s\n", finding.Level, width, finding.Subject, finding.Message)
	}
}
