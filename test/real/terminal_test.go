//go:build real

package real_test

import (
	"strings"
	"testing"
	"time"

	"github.com/convene-dev/convene/internal/testkit"
)

func TestAJobOnATerminal(t *testing.T) {
	w := testkit.New(t, programs)
	w.Link(t, "tmux")
	w.Write(t, "repo/.convene/config.yaml", "checks: [test -f a.txt]\n")
	w.Write(t, "agents/implement.sh", "echo kept > a.txt; touch "+w.Path("written")+"; sleep 300")
	w.Commit(t)
	tmux := func(args ...string) string {
		return w.Must(t, "tmux", append([]string{"-L", "test"}, args...)...)
	}
	w.Env = append(w.Env, "TMUX_TMPDIR="+w.Root, "SHELL=/bin/sh")
	tmux("new-session", "-d", "-x", "120", "-y", "50", "sh")
	t.Cleanup(func() { tmux("kill-server") })
	await := func(text string, times int) string {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
			if screen := tmux("capture-pane", "-p"); strings.Count(screen, text) >= times {
				return screen
			} else if time.Now().After(deadline) {
				t.Fatalf("no %q in:\n%s", text, screen)
			}
		}
	}

	tmux("send-keys", "convene run Write", "Enter")
	await("[y/N]", 1)
	tmux("send-keys", "C-c")
	await("nothing was started", 1)

	tmux("send-keys", "convene run Write", "Enter")
	await("[y/N]", 2)
	tmux("send-keys", "y", "Enter")
	await("implementer, claude", 1)
	w.Must(t, "sh", "-c", "until test -f ../written; do sleep 0.05; done")
	tmux("send-keys", "Enter")
	tmux("send-keys", "C-c")
	if screen := await("convene job resume", 1); strings.Contains(screen, "  cost $") || !strings.Contains(screen, "1 file changed") {
		t.Fatalf("the panel stayed, or the work did not:\n%s", screen)
	}
}
