// Command convene puts a developer's coding-agent CLIs to work as a team.
package main

import (
	"os"

	"github.com/convene-dev/convene/internal/cli"
	"github.com/convene-dev/convene/internal/hook"
)

func main() {
	// Hosts call hooks on every turn, so they are answered before the command tree is built.
	if len(os.Args) > 1 && os.Args[1] == "hook" {
		hook.Main(os.Args[2:])
		return
	}
	os.Exit(cli.Main(os.Args))
}
