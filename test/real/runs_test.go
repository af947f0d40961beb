//go:build real

package real_test

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/convene-dev/convene/internal/testkit/endpoint"
)

func TestStopEndsARealCLIsCommandAndTheRunResumes(t *testing.T) {
	forEachCLI(t, clisNamed("claude", "codex", "opencode", "copilot"), func(t *testing.T, w cliWorld) {
		// Process ids mean nothing outside a sandbox, so the command is known by an argument.
		marker := rand.Text()
		w.server.Play(endpoint.Steps(endpoint.Shell("sh -c 'touch begun; sleep 300; true' "+marker), endpoint.Say("done")))
		id := gjson.Get(w.Must(t, "convene", "start", "work", "--model", w.model().String()), "run_id").Str
		for _, err := os.Stat(w.Path("repo", "begun")); err != nil; _, err = os.Stat(w.Path("repo", "begun")) {
			if result := w.Run(t, "convene", "result", id); result.Code != 3 {
				t.Fatalf("the run ended first: %s", result.Stdout)
			}
			time.Sleep(100 * time.Millisecond)
		}
		running := func() bool { return strings.Contains(w.Must(t, "ps", "-Aww", "-o", "args="), marker) }
		if !running() {
			t.Fatal("the command is not running")
		}
		w.Must(t, "convene", "stop", id)
		if kind := gjson.Get(w.Run(t, "convene", "result", id).Stdout, "error_kind").Str; kind != "stopped" || running() {
			t.Errorf("the run ended as %q; its command survives: %v", kind, running())
		}

		w.server.Play(func(endpoint.Request) endpoint.Reply { return endpoint.Say("resumed") })
		if got := w.Must(t, "convene", "exec", "go on", "--resume", id, "--text"); got != "resumed" {
			t.Errorf("the resume said %q", got)
		}
	})
}

func TestShimsDriveTheRealCLIs(t *testing.T) {
	forEachCLI(t, clisNamed("claude", "codex"), func(t *testing.T, w cliWorld) {
		w.server.Play(func(endpoint.Request) endpoint.Reply { return endpoint.Say("hello") })
		w.Must(t, "convene", "shims", w.Path("bin"))
		shim := w.harness + "-subagent"
		ownFlags := map[string][]string{"claude": {"--max-turns", "3", "--effort", "low"}, "codex": {"-c", `model_reasoning_effort="low"`}}[w.harness]
		first := w.Must(t, shim, append([]string{"exec", "first words", "--model", w.id}, ownFlags...)...)
		if effort := w.server.Last().Effort; effort != "low" {
			t.Errorf("the effort was %q", effort)
		}
		got := w.Must(t, shim, "exec", "second words", "--resume", gjson.Get(first, "session_id").Str, "--text")
		if last := w.server.Last(); got != "hello" || !last.Has("first words") || last.Model != w.id {
			t.Errorf("the resume said %q on model %s", got, last.Model)
		}
	})
}

func TestCodexTakesFlagsThatConveneSetsToo(t *testing.T) {
	forEachCLI(t, clisNamed("codex"), func(t *testing.T, w cliWorld) {
		w.server.Play(endpoint.Steps(endpoint.Shell("touch written")))
		w.mustExec(t, "--model", "codex/gpt-5.4", "hi", "--", "--json", "--skip-git-repo-check", "--cd", w.Path("repo"), "-m", "gpt-5.5",
			"-c", `sandbox_mode="read-only"`)
		if _, err := os.Stat(w.Path("repo", "written")); err == nil || w.server.Last().Model != "gpt-5.5" {
			t.Errorf("it ran %s, and the write gave %v", w.server.Last().Model, err)
		}
	})
}
