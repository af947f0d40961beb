package proc

import (
	"os"
	"os/exec"
)

// Self prepares another copy of this program, which outlives this process and its terminal.
func Self(args ...string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return &exec.Cmd{Path: self, Args: append([]string{"convene"}, args...), SysProcAttr: detached()}, nil
}

// Detach starts Self with its output appended to logFile. The channel closes when that process has exited.
func Detach(args []string, logFile string) (exited <-chan struct{}, err error) {
	cmd, err := Self(args...)
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(logFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(done)
	}()
	return done, nil
}
