package check

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/convene-dev/convene/internal/config"
	"github.com/convene-dev/convene/internal/proc"
	"github.com/convene-dev/convene/internal/textfile"
)

const (
	// cacheVersion is part of every key, so entries in another format are never read.
	cacheVersion = "1"
	// A failure may come from the machine, such as a database that was down, so it is believed for less long.
	passLifetime    = 7 * 24 * time.Hour
	failureLifetime = time.Hour
)

// cacheEntry is the file that holds how one check did on one tree.
type cacheEntry string

func (s *Suite) cacheEntry(ctx context.Context, commit string, check config.Check) (cacheEntry, error) {
	tree, err := s.Repo.Tree(ctx, commit)
	if err != nil {
		return "", err
	}
	key := []string{cacheVersion, s.Repo.CommonDir, tree, check.Run, check.Timeout.String(), fmt.Sprint(s.AllowFailing), s.CacheKey}
	for _, variable := range slices.Sorted(slices.Values(os.Environ())) {
		if name, _, _ := strings.Cut(variable, "="); shapesChecks(name) || strings.Contains(check.Run, "$"+name) || strings.Contains(check.Run, "${"+name) {
			key = append(key, variable)
		}
	}
	for _, c := range parseScript(check.Run, ".").calls {
		// An upgrade changes a program's file.
		if program, err := exec.LookPath(c.launcher); err == nil && filepath.IsAbs(program) {
			if info, err := os.Stat(program); err == nil {
				key = append(key, fmt.Sprint(program, info.Size(), info.ModTime().UnixNano()))
			}
		}
	}
	return cacheEntry(s.Home.Path("checks", fingerprint(key...)+".json")), nil
}

func shapesChecks(variable string) bool {
	prefixes := []string{"CGO_", "NODE_", "PYTHON", "PYTEST_", "CARGO_", "RUST", "JAVA_", "MAVEN_", "GRADLE_"}
	return among(variable, "PATH VIRTUAL_ENV GOFLAGS GOOS GOARCH GOTOOLCHAIN GOEXPERIMENT GOWORK DATABASE_URL TZ LANG LC_ALL") ||
		slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

func (e cacheEntry) read() (run Run, found bool) {
	info, err := os.Stat(string(e))
	if err != nil || textfile.ReadJSON(string(e), &run) != nil || run.Command == "" {
		return Run{}, false
	}
	age := time.Since(info.ModTime())
	return run, age < failureLifetime || run.OK && age < passLifetime
}

// write is best effort: the cache only saves time.
func (e cacheEntry) write(run Run) { _ = textfile.WriteJSON(string(e), run) }

// dropExpired keeps the cache from growing for ever.
func (e cacheEntry) dropExpired() {
	dir := filepath.Dir(string(e))
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > passLifetime {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// onBase runs a check on the base unless the cache knows it. Jobs that start from one tree together share one run.
func (b *bench) onBase(ctx context.Context, check config.Check) (Run, error) {
	entry, err := b.cacheEntry(ctx, b.base, check)
	if err != nil {
		return Run{}, err
	} else if run, found := entry.read(); found {
		return run, nil
	}
	lock, err := proc.WaitLock(ctx, string(entry)+".lock")
	if err != nil {
		return Run{}, err
	}
	defer lock.Release()
	run, found := entry.read()
	if found {
		return run, nil
	}
	if b.AllowFailing {
		// A test that failed by chance would excuse a real failure.
		run, err = b.runWithRetry(ctx, b.base, check, check.Run, "base", func(*Run) error { return nil })
	} else {
		run, err = b.run(ctx, b.base, check, check.Run, "base")
	}
	if err != nil {
		return Run{}, err
	}
	if !run.OK && len(run.Tests) == 0 {
		if program := missingIn(run, reachOf(b.Repo.FS(ctx, b.base), check.Run).programs); program != "" {
			return Run{}, &MissingProgramError{check.Run, program}
		}
	}
	if killed := run.ExitCode > 128 && run.ExitCode < 160; !killed && !run.TimedOut {
		entry.write(run)
		entry.dropExpired()
	}
	return run, nil
}
