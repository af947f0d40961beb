package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/convene-dev/convene/internal/route"
)

func routingCommands(a *app) []*cobra.Command {
	return []*cobra.Command{
		modelsCommand(a),
		parentCommand("route", "See how models are chosen, and how they have done",
			routeExplainCommand(a), routeStatsCommand(a), routeForgetCommand(a), routeArbiterCommand(a), replayCommand(a)),
		guideCommand(a),
		configCommand(a),
		trustCommand(a),
	}
}

// homeRouter is for commands on which a project's preferences have no bearing.
func (a *app) homeRouter() (*route.Router, error) {
	user, err := a.user()
	return route.New(a.home, user, nil), err
}

func (a *app) printColumns(rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // a strings.Builder takes everything
	for line := range strings.Lines(text.String()) {
		a.printf("%s\n", strings.TrimRight(line, " \n"))
	}
}

func formatKnown(format string, value *float64) string {
	if value == nil {
		return "unknown"
	}
	return fmt.Sprintf(format, *value)
}
