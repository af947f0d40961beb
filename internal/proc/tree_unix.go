//go:build unix

package proc

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

const caselessEnv = false

// Shell is the command line that has the system's shell run command.
func Shell(command string) []string { return []string{"/bin/sh", "-c", command} }

// tree is a program and its descendants, under a guard process.
type tree struct {
	guard *exec.Cmd
	// Closing lifeline, which dying does too, tells the guard to end the tree.
	lifeline *os.File
	mark     string
}

func startTree(path string, c Command) (*tree, error) {
	self, err := runningImage()
	if err != nil {
		return nil, err
	}
	guardEnd, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer guardEnd.Close()
	t := &tree{lifeline: lifeline, mark: fmt.Sprintf("%s=%d.%d", treeVariable, os.Getpid(), nextTree())}
	c.Env = append(slices.Clip(c.Env), t.mark)
	t.guard = c.cmd(self, append([]string{guardName, path}, c.Argv...))
	t.guard.ExtraFiles = []*os.File{guardEnd}
	t.guard.SysProcAttr = detached()
	if err := t.guard.Start(); err != nil {
		_ = lifeline.Close()
		return nil, fmt.Errorf("cannot start %s: %w", c.Argv[0], err)
	}
	return t, nil
}

func (t *tree) stop() { _ = t.lifeline.Close() }

func (t *tree) wait() (int, error) {
	defer t.stop()
	err := t.guard.Wait()
	if t.guard.ProcessState == nil {
		return -1, err
	}
	status, _ := t.guard.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		EndMarked(t.mark)
	}
	return exitCode(status), streamError(err)
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// EndMarked ends every process that started with the environment entry NAME=value, and their descendants.
// It is for survivors of a crash: unlike a stored process id, a unique entry cannot come to mean a stranger.
func EndMarked(entry string) {
	// The wait outlasts a guard's own, since a guard that is left alone knows its tree better than a search does.
	endAll(stopGrace+time.Second, func() []int {
		return withDescendants(func(p process) bool { return startedWith(p.pid, entry) })
	})
}

// endAll asks each process that find returns to end, kills those that outlast grace, and waits until none is left.
func endAll(grace time.Duration, find func() []int) {
	asked := map[int]bool{}
	start := time.Now()
	// A process stuck in the kernel, or one that became another user, must not hold the caller for ever.
	for pause := time.Millisecond; time.Since(start) < grace+outputGrace; pause = min(2*pause, 50*time.Millisecond) {
		pids := find()
		if len(pids) == 0 {
			return
		}
		for _, pid := range pids {
			if time.Since(start) > grace {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			} else if !asked[pid] {
				asked[pid] = true
				_ = syscall.Kill(pid, syscall.SIGTERM)
				_ = syscall.Kill(pid, syscall.SIGCONT)
			}
		}
		time.Sleep(pause)
	}
}

type process struct{ pid, parent, group int }

// withDescendants lists the live processes that match and those below them, parents first, this one aside.
func withDescendants(match func(process) bool) []int {
	var found []int
	children := map[int][]int{}
	for _, p := range liveProcesses() {
		switch {
		case p.pid == os.Getpid():
		case match(p):
			found = append(found, p.pid)
		default:
			children[p.parent] = append(children[p.parent], p.pid)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}
