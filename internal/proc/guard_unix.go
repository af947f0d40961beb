//go:build unix

package proc

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	guardName = "convene-guard"
	// treeVariable marks a tree's processes, for when their parents no longer tell.
	treeVariable = "CONVENE_TREE"
	lifelineFD   = 3
)

var trees atomic.Int64

// nextTree is unique within this process, and unlike the numbers of an earlier process with the same id.
func nextTree() int64 {
	trees.CompareAndSwap(0, time.Now().UnixNano())
	return trees.Add(1)
}

// A guard is this program started again under another name. Taking over here, not in main, spares it the
// other packages' initialisers, and makes Run work in any program that links it.
func init() {
	switch {
	case len(os.Args) < 3:
	case os.Args[0] == guardName:
		syscall.Exit(guard(os.Args[1], os.Args[2:]))
	case os.Args[0] == goBetweenName:
		syscall.Exit(goBetween(os.Args[1], os.Args[2:]))
	}
}

// guard runs a program, and ends all its descendants when it exits or the lifeline closes. One guard to a
// program is what tells whose an orphan is, and a guard is still there when its caller has been killed.
func guard(path string, argv []string) int {
	syscall.CloseOnExec(lifelineFD)
	leader, err := syscall.ForkExec(path, argv, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: becomeGuard()})
	if err != nil {
		fmt.Fprintf(os.Stderr, "cannot run %s: %v\n", path, err)
		return 127
	}
	mark := treeVariable + "=" + os.Getenv(treeVariable)
	endTree := func() {
		endAll(stopGrace, func() []int {
			return withDescendants(func(p process) bool {
				return p.parent == os.Getpid() || !adoptsOrphans && (p.group == leader || startedWith(p.pid, mark))
			})
		})
	}
	exited, stop := make(chan int, 1), make(chan os.Signal, 1)
	go func() {
		exited <- reapUntil(leader)
	}()
	go func() {
		_, _ = os.NewFile(lifelineFD, "lifeline").Read(make([]byte, 1))
		stop <- syscall.SIGHUP
	}()
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	select {
	case code := <-exited:
		for tries := 0; tries < 3 && (hasChildren() || !adoptsOrphans && tries == 0); tries++ {
			endTree()
		}
		return code
	case <-stop:
		endTree()
	}
	select {
	case code := <-exited:
		if hasChildren() {
			endTree()
		}
		return code
	case <-time.After(stopGrace):
		return 128 + int(syscall.SIGKILL)
	}
}

// reapUntil collects children, adopted ones too, until the leader has exited, and returns its exit code.
func reapUntil(leader int) int {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if pid == leader {
			return exitCode(status)
		} else if err != nil && !errors.Is(err, syscall.EINTR) {
			return 1
		}
	}
}

// hasChildren collects the children that have exited, and reports whether any remain.
func hasChildren() bool {
	for {
		if pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 && !errors.Is(err, syscall.EINTR) {
			return err == nil
		}
	}
}
