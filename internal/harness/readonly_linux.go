package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Go program cannot enter a user namespace itself, so it takes two starts of this one to reach the agent.
const (
	unshareStage = "__read-only"
	mountStage   = "__read-only-mount"
)

// mountReadOnly makes the call's directory read-only for the agent and its children, where the kernel
// allows a private mount namespace. Elsewhere the agent starts as it would have.
func (c *Call) mountReadOnly() {
	for _, needed := range []string{c.home(), c.getenv("TMPDIR"), "/tmp"} {
		if below, err := filepath.Rel(c.Dir, needed); err == nil && filepath.IsLocal(below) {
			return // the agent keeps its own state there
		}
	}
	c.Argv = append([]string{fmt.Sprintf("/proc/%d/exe", os.Getpid()), unshareStage, c.Dir}, c.Argv...)
}

func init() {
	if len(os.Args) < 4 || os.Args[1] != unshareStage && os.Args[1] != mountStage {
		return
	}
	dir, agent := os.Args[2], os.Args[3:]
	if os.Args[1] == unshareStage {
		if state := runUnshared(); state != nil {
			os.Exit(state.ExitCode())
		}
	} else {
		remountReadOnly(dir)
	}
	path, err := exec.LookPath(agent[0])
	if err == nil {
		err = syscall.Exec(path, agent, os.Environ())
	}
	fmt.Fprintln(os.Stderr, "convene:", err)
	os.Exit(127)
}

// runUnshared returns nil if the namespaces were refused.
func runUnshared() *os.ProcessState {
	cmd := exec.Command("/proc/self/exe", append([]string{mountStage}, os.Args[2:]...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	attr := &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS} // this also stops mounts from spreading back
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attr.Cloneflags, attr.AmbientCaps = syscall.CLONE_NEWUSER, []uintptr{unix.CAP_SYS_ADMIN}
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
	}
	cmd.SysProcAttr = attr
	_ = cmd.Run()
	return cmd.ProcessState
}

func remountReadOnly(dir string) {
	runtime.LockOSThread() // capabilities belong to a thread
	if unix.Mount(dir, dir, "", unix.MS_BIND|unix.MS_REC, "") == nil {
		_ = unix.MountSetattr(unix.AT_FDCWD, dir, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
		_ = os.Chdir(dir) // the old working directory is under the new mount
	}
	_ = unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
}
