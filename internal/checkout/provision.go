package checkout

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/convene-dev/convene/internal/git"
	"github.com/convene-dev/convene/internal/proc"
	"github.com/convene-dev/convene/internal/redact"
	"github.com/convene-dev/convene/internal/textfile"
)

const (
	// SetupTimeout is how long one set-up command may take.
	SetupTimeout    = time.Hour
	setupOutputSize = 4000
)

// SetupError is a set-up command that failed.
type SetupError struct {
	Command string
	Exit    proc.Exit
	// Output is the end of what it printed, redacted.
	Output string
}

func (e *SetupError) Error() string {
	how := fmt.Sprint("exited with ", e.Exit.Code)
	if e.Exit.TimedOut {
		how = fmt.Sprint("did not end within ", SetupTimeout)
	}
	return strings.TrimSpace(fmt.Sprintf("the set-up command `%s` %s; fix it, or name `setup` in the project's config.yaml\n%s", e.Command, how, e.Output))
}

// stamp is enough to tell that a file has been written to.
type stamp struct {
	Mode       fs.FileMode
	Size, Time int64
}

// inventory holds a stamp for each provided file and directory.
type inventory map[string]stamp

func scan(root string, names []string) inventory {
	found := inventory{}
	var visit func(name string)
	visit = func(name string) {
		info, err := os.Lstat(filepath.Join(root, name))
		switch {
		case err != nil:
		case info.IsDir():
			found[name] = stamp{Mode: fs.ModeDir}
			for _, entry := range readDir(filepath.Join(root, name)) {
				visit(name + "/" + entry.Name())
			}
		case info.Mode()&fs.ModeSymlink != 0:
			target, _ := os.Readlink(filepath.Join(root, name))
			found[name] = stamp{Mode: fs.ModeSymlink, Size: int64(len(target))}
		case info.Mode().IsRegular():
			found[name] = stamp{info.Mode(), info.Size(), info.ModTime().UnixNano()}
		}
	}
	for _, name := range names {
		visit(path.Clean(name))
	}
	return found
}

// Provision copies and sets up what the plan names; call it after a Reset. What an earlier call provided is
// kept if the lock files are the same and it is intact, less any file that has been added to it.
// Nothing that it provides is ever committed.
func (c *Checkout) Provision(ctx context.Context, plan Provision) error {
	return c.locked(ctx, func() error {
		if len(plan.Copy)+len(plan.Commands)+len(c.state.Provided) == 0 {
			return nil
		}
		if !c.state.Ready {
			return errors.New("a checkout must be reset before it is provisioned")
		}
		inputs, err := setupInputs(ctx, c.repo, c.state.Commit, plan.Commands)
		if err != nil {
			return err
		}
		originals := scan(c.repo.Root, plan.Copy)
		key := digest(fmt.Sprintf("%q %q %s %v", c.repo.Root, plan.Commands, inputs, originals))
		if key == c.state.Provision && c.restock(ctx, originals) {
			return nil
		}
		return c.provide(ctx, plan, originals, key)
	})
}

// restock returns the provided files to their inventory, and reports whether it could.
func (c *Checkout) restock(ctx context.Context, originals inventory) bool {
	file, err := os.Open(c.slot.books("inventory"))
	if err != nil {
		return false
	}
	defer file.Close()
	var wanted inventory
	if gob.NewDecoder(bufio.NewReader(file)).Decode(&wanted) != nil {
		return false
	}
	tracked := c.repo.FS(ctx, c.state.Commit)
	for _, name := range c.state.Provided {
		if _, err := fs.Stat(tracked, name); err == nil {
			return false
		}
	}
	found := scan(c.Dir, c.state.Provided)
	recopy := inventory{}
	for name, want := range wanted {
		if found[name] != want {
			if recopy[name] = want; originals[name] != want {
				return false
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if _, ok := wanted[name]; !ok && removeAll(c.top.path(name)) != nil {
			return false
		}
	}
	return c.copyIn(recopy) == nil
}

func (c *Checkout) copyIn(files inventory) error {
	for name, stamp := range files {
		if stamp.Mode.IsDir() {
			name += "/"
		}
		if err := makeParents(c.Dir, name); err != nil {
			return err
		} else if stamp.Mode.IsDir() {
			continue
		}
		from := filepath.Join(c.repo.Root, name)
		info, err := os.Lstat(from)
		if err == nil {
			err = errors.Join(removeAll(c.top.path(name)), copyFile(from, c.top.path(name), info))
		}
		if err != nil {
			return fmt.Errorf("cannot copy %s, which %s names: %w", name, includeFile, err)
		}
	}
	return nil
}

func (c *Checkout) provide(ctx context.Context, plan Provision, originals inventory, key string) error {
	commit, merging := c.state.Commit, c.state.Merging
	if _, err := c.secure(ctx); err != nil {
		return err
	}
	// From here to the end nothing in the checkout is the borrower's, so a crash leaves nothing to rescue.
	c.state.Ready, c.state.Provision, c.state.Provided = false, "", nil
	if err := c.record(); err != nil {
		return err
	}
	if err := c.top.reset(ctx, "", commit, c.top.survey(ctx)); err != nil {
		return err
	}
	tracked := c.repo.FS(ctx, commit)
	for _, name := range plan.Copy {
		if info, err := fs.Stat(tracked, path.Clean(name)); err == nil && !info.IsDir() {
			delete(originals, name)
		}
	}
	if err := c.copyIn(originals); err != nil {
		return err
	}
	for _, command := range plan.Commands {
		if err := c.runSetup(ctx, command); err != nil {
			return err
		}
	}
	found := c.top.survey(ctx)
	provided := append(found.untracked, c.top.untrackedInSubmodules(ctx, commit)...)
	c.state.Provided = slices.Sorted(slices.Values(provided))
	// Set-up may have rewritten tracked files, such as a lock file.
	if found.untracked = nil; found.modified || found.damaged || len(c.top.checkedOut()) > 0 {
		if err := c.top.reset(ctx, "", commit, found); err != nil {
			return err
		}
	} else if err := c.top.writeGitDir(commit); err != nil {
		return err
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(scan(c.Dir, c.state.Provided)); err != nil {
		return err
	}
	if err := textfile.Write(c.slot.books("inventory"), encoded.Bytes(), 0o600); err != nil {
		return err
	}
	c.state.Ready, c.state.Saving, c.state.Merging, c.state.Provision = true, false, merging, key
	return c.record()
}

func (t *tree) untrackedInSubmodules(ctx context.Context, commit string) (names []string) {
	for _, module := range t.submodules(ctx, commit) {
		if !slices.Contains(t.checkedOut(), module.path) {
			continue
		}
		if source, _ := t.submoduleSource(ctx, module); source != nil {
			inner := newTree(t.checkout, source, t.prefix+module.path+"/")
			for _, name := range inner.survey(ctx).untracked {
				names = append(names, inner.prefix+name)
			}
			names = append(names, inner.untrackedInSubmodules(ctx, module.commit)...)
		}
	}
	return names
}

func (c *Checkout) runSetup(ctx context.Context, command string) error {
	log, err := os.Create(c.slot.books("setup.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	env := append(git.CleanEnv(os.Environ()), c.Env()...)
	exit, err := proc.Run(ctx, proc.Command{Argv: proc.Shell(command), Dir: c.Dir, Env: env, Stdout: log, Stderr: log, Timeout: SetupTimeout})
	if err != nil || exit.Code == 0 && !exit.TimedOut {
		return err
	}
	size, _ := log.Seek(0, io.SeekEnd)
	tail, _ := io.ReadAll(io.NewSectionReader(log, max(0, size-setupOutputSize), setupOutputSize))
	if size > setupOutputSize {
		_, tail, _ = bytes.Cut(tail, []byte("\n")) // Half a secret would escape redaction.
	}
	return &SetupError{Command: command, Exit: exit, Output: redact.New(env).String(string(tail))}
}
