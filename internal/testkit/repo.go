package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// MainWithGit runs a package's tests, which call git in-process, with none of the machine's git settings.
func MainWithGit(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GIT_") || name == "EMAIL" {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	_ = os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	_ = os.Setenv("XDG_CONFIG_HOME", os.DevNull)
	os.Exit(m.Run())
}

// Shell runs a script in dir, stopping at its first failure, and returns what it printed, trimmed.
// The script has a git identity, and `commit` commits everything.
func Shell(t interface {
	Helper()
	Fatalf(string, ...any)
}, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", "commit() { git add -A; git commit -q --allow-empty -m \"${1:-work}\"; }\n"+script)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(os.Environ(), "GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com", "GIT_ALLOW_PROTOCOL=file", "GIT_EDITOR=true")
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s\n%v\n%s%s", script, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// Repository makes repo/ in a new directory, on branch main, and runs a Shell script there.
func Repository(t testing.TB, script string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	Shell(t, root, "git init -q --template= -b main repo; cd repo\n"+script)
	return filepath.Join(root, "repo")
}
