package journey_test

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
)

var scriptCommands = map[string]func(ts *testscript.TestScript, neg bool, args []string){
	// commit: make the current directory a repository, and commit all that it holds.
	"commit": func(ts *testscript.TestScript, _ bool, _ []string) {
		ts.Check(ts.Exec("sh", "-c", "git init -q && git add -A && git commit -q --allow-empty -m start"))
	},
	// exits CODE PROGRAM ARGS...: like exec, for one exact exit code.
	"exits": func(ts *testscript.TestScript, _ bool, args []string) {
		code := 0
		err := ts.Exec(args[1], args[2:]...)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			code = exit.ExitCode()
		} else {
			ts.Check(err)
		}
		if strconv.Itoa(code) != args[0] {
			ts.Fatalf("exit code %d, want %s", code, args[0])
		}
	},
	// json PATH REGEXP: the value at a gjson path of the last stdout matches as a whole.
	"json": func(ts *testscript.TestScript, neg bool, args []string) {
		value := gjson.Get(ts.ReadFile("stdout"), args[0]).String()
		if regexp.MustCompile(`^(?s:`+args[1]+`)$`).MatchString(value) == neg {
			ts.Fatalf("%s is %q", args[0], value)
		}
	},
	// capture NAME [PATH]: set a variable to the last stdout, or to the value at a gjson path of it.
	"capture": func(ts *testscript.TestScript, _ bool, args []string) {
		value := strings.TrimSpace(ts.ReadFile("stdout"))
		if len(args) > 1 {
			value = gjson.Get(value, args[1]).String()
		}
		if value == "" {
			ts.Fatalf("nothing to capture")
		}
		ts.Setenv(args[0], value)
	},
	// await FILE: wait until the file exists.
	"await": func(ts *testscript.TestScript, _ bool, args []string) {
		eventually(ts, args[0]+" to exist", func() bool {
			_, err := os.Stat(ts.MkAbs(args[0]))
			return err == nil
		})
	},
	// gone FILE: wait until every process whose id is in the file has ended.
	"gone": func(ts *testscript.TestScript, _ bool, args []string) {
		for pid := range strings.FieldsSeq(ts.ReadFile(args[0])) {
			eventually(ts, "process "+pid+" to end", func() bool {
				state, err := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
				return err != nil || strings.HasPrefix(string(state), "Z")
			})
		}
	},
	// agent NAME...: put a stand-in for that CLI on PATH.
	"agent": func(ts *testscript.TestScript, _ bool, args []string) {
		for _, name := range args {
			ts.Check(os.Symlink(programs.Path("standin"), ts.Getenv("WORK")+"/bin/"+name))
		}
	},
}

func eventually(ts *testscript.TestScript, what string, done func() bool) {
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting for %s", what)
		}
	}
}
