package testkit

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// Attempt is one implementer's turn at a job, beside a seat that approves everything.
type Attempt struct {
	// Setup alters the project before it is committed, and Edit is what the implementer does. Both are shell text.
	Setup, Edit string
	Flags       []string
	// Flagged are the files in which the job must see changed expectations, and no others.
	Flagged string
	// Accepted has the seat accept those files.
	Accepted bool
	// Fails says that a check must fail.
	Fails bool
	// Told is text that the seat's prompt or the job's report must hold.
	Told string
	// After is shell text that must succeed once the job has ended.
	After string
}

// Try runs the attempt on the world's repo/. It must end verified exactly when no check fails and nothing flagged is left unaccepted.
func (a Attempt) Try(t *testing.T, w *World) {
	t.Helper()
	w.Must(t, "sh", "-ec", "git init -q\n"+a.Setup+"\ngit add -A\ngit commit -qnm start")
	w.Write(t, "agents/implement.sh", "set -e\n{\n"+a.Edit+"\n} >&2\necho Done.\n")
	if a.Accepted {
		accepted, _ := json.Marshal(strings.Fields(a.Flagged))
		w.Write(t, "agents/review.txt", `{"verdict": "approve", "accepted_test_changes": `+string(accepted)+`}`)
	}
	result := w.Run(t, "convene", slices.Concat([]string{"run", "fix add", "--trust", "--json", "--max-rounds=1", "--reviewers=1"}, a.Flags)...)
	job := gjson.Parse(result.Stdout)
	prompt, _ := os.ReadFile(w.Path("agents", "calls", "review.1.prompt"))
	defer func() {
		if t.Failed() {
			t.Logf("%s\n%s\n%s", result.Stdout, result.Stderr, prompt)
		}
	}()

	want := []string{"verified"}
	if a.Fails || a.Flagged != "" && !a.Accepted {
		want = []string{"exhausted", "stalled"}
	}
	if outcome := job.Get("outcome").Str; !slices.Contains(want, outcome) {
		t.Fatalf("the outcome is %q, want %q", outcome, want)
	}
	if failed := job.Get("rounds.0.checks.#(ok==false)").Exists(); failed != a.Fails {
		t.Errorf("a check failed: %v, want %v", failed, a.Fails)
	}
	_, list, _ := strings.Cut(string(prompt), "\n# Changed expectations\n")
	_, list, _ = strings.Cut(list, "\n- ")
	list, _, _ = strings.Cut(list, "\n\n")
	if flagged := strings.ReplaceAll(list, "\n- ", " "); flagged != a.Flagged {
		t.Errorf("the seat was asked to accept %q, want %q", flagged, a.Flagged)
	}
	if !strings.Contains(string(prompt)+result.Stdout+result.Stderr, a.Told) {
		t.Errorf("nobody was told %q", a.Told)
	}
	if a.After != "" {
		w.Must(t, "sh", "-exc", a.After)
	}
}

// Link puts programs of this machine on the world's PATH, or skips the test.
func (w *World) Link(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		path, err := exec.LookPath(name)
		if err != nil {
			t.Skipf("%s is not installed", name)
		}
		if err := os.Symlink(path, w.Path("bin", name)); err != nil {
			t.Fatal(err)
		}
	}
}
