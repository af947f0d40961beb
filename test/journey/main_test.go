// Package journey_test drives the built program as users do, with real git and stand-in agents.
package journey_test

import (
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/convene-dev/convene/internal/testkit"
)

var programs testkit.Programs

func TestMain(m *testing.M) {
	// Journeys mostly wait for other processes. A -parallel flag still wins.
	_ = flag.Set("test.parallel", strconv.Itoa(3*runtime.GOMAXPROCS(0)))
	testkit.Main(m, &programs)
}

// TestScripts runs testdata/AREA/*.txtar. Each starts in $WORK/repo of a testkit.World.
func TestScripts(t *testing.T) {
	t.Parallel()
	areas, err := os.ReadDir("testdata")
	if err != nil {
		t.Fatal(err)
	}
	for _, area := range areas {
		t.Run(area.Name(), func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Dir:  filepath.Join("testdata", area.Name()),
				Cmds: scriptCommands,
				Setup: func(env *testscript.Env) error {
					world, err := testkit.NewWorld(programs, env.WorkDir)
					env.Vars = append(env.Vars, world.Env...)
					env.Cd = world.Path("repo")
					return err
				},
			})
		})
	}
}
