//go:build unix

package guard

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// The names under which this program becomes a helper. The arguments are a program's path, then its argv.
const (
	// Name runs the program, and ends all its descendants when it exits or the lifeline closes.
	Name = "convene-guard"
	// GoBetweenName starts the program in a session of its own, and exits at once.
	GoBetweenName = "convene-detach"
)

// TreeVariable marks a tree's processes, for when their parents no longer tell.
const TreeVariable = "CONVENE_TREE"

const (
	lifelineFD = 3
	cannotRun  = 127
)

func init() {
	switch {
	case len(os.Args) < 3:
	case os.Args[0] == Name:
		syscall.Exit(guard())
	case os.Args[0] == GoBetweenName:
		start(&syscall.SysProcAttr{Setsid: true})
		syscall.Exit(0)
	}
}

func start(attributes *syscall.SysProcAttr) (pid int) {
	pid, err := syscall.ForkExec(os.Args[1], os.Args[2:], &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: attributes})
	if err != nil {
		_, _ = os.Stderr.WriteString("cannot run " + os.Args[1] + ": " + err.Error() + "\n")
		syscall.Exit(cannotRun)
	}
	return pid
}

func guard() int {
	syscall.CloseOnExec(lifelineFD)
	leader := start(becomeGuard())
	exited, stop := make(chan int, 1), make(chan os.Signal, 1)
	go func() { exited <- reapUntil(leader) }()
	go func() {
		_, _ = os.NewFile(lifelineFD, "lifeline").Read(make([]byte, 1))
		stop <- syscall.SIGHUP
	}()
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	var code int
	select {
	case code = <-exited:
		if !adoptsOrphans {
			endTree(leader)
		}
	case <-stop:
		endTree(leader)
		select {
		case code = <-exited:
		case <-time.After(stopGrace):
			return 128 + int(syscall.SIGKILL)
		}
	}
	// A search can miss a process that is forking as it looks; the kernel's count of children cannot.
	for tries := 0; tries < 3 && hasChildren(); tries++ {
		endTree(leader)
	}
	return code
}

func endTree(leader int) {
	self, mark := os.Getpid(), TreeVariable+"="+os.Getenv(TreeVariable)
	endAll(stopGrace, func(p process) bool {
		return p.parent == self || !adoptsOrphans && (p.group == leader || startedWith(p.pid, mark))
	})
}

// reapUntil collects children, adopted ones too, until the leader has exited, and returns its exit code.
func reapUntil(leader int) int {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if pid == leader {
			return ExitCode(status)
		} else if err != nil && !errors.Is(err, syscall.EINTR) {
			return 1
		}
	}
}

// ExitCode is 128+n for death by signal n, as in a shell.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// hasChildren collects the children that have exited, and reports whether any remain.
func hasChildren() bool {
	for {
		if pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 && !errors.Is(err, syscall.EINTR) {
			return err == nil
		}
	}
}
