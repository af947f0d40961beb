// Command convene-fleet runs convene's jobs on many machines.
package main

import (
	"os"

	"github.com/convene-dev/convene/internal/fleet"
)

func main() {
	os.Exit(fleet.Main(os.Args))
}
