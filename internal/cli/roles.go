package cli

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/convene-dev/convene/internal/config"
	"github.com/convene-dev/convene/internal/plain"
	"github.com/convene-dev/convene/internal/role"
)

func rolesCommand(a *app) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "roles [ROLE]", Short: "List the roles that an agent can be given, or show one", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			roles := role.Load(a.home, config.FindProjectFolder(a.dir, a.home))
			for _, warning := range roles.Warnings {
				a.notef("warning: %s\n", warning)
			}
			switch {
			case len(args) > 0:
				return showRole(a, roles, args[0], asJSON)
			case asJSON:
				return a.printJSON(roles.All())
			}
			table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "ROLE\tACCESS\tFROM\tDESCRIPTION")
			for _, r := range roles.All() {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", plain.Line(r.Name, 40), r.Access, r.Source, plain.Line(r.Description, 100))
			}
			return table.Flush()
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func showRole(a *app, roles *role.Set, name string, asJSON bool) error {
	r, err := roles.Get(name)
	if err != nil {
		return err
	} else if asJSON {
		return a.printJSON(struct {
			role.Role
			Prompt string `json:"prompt"`
		}{r, r.Prompt})
	}
	a.printf("%s: %s\nfrom:   %s\naccess: %s\nmodels: %s\nspawns: %s\n\n%s\n", r.Name, r.Description, cmp.Or(r.File, string(r.Source)), r.Access,
		cmp.Or(strings.Join(r.Models, ", "), "as routed"), cmp.Or(strings.Join(r.Spawns, ", "), "none"), r.Prompt)
	return nil
}
