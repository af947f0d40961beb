//go:build unix

package proc

import "os/exec"

// KeepAwake stops the machine from sleeping until release is called or this process ends, where the system allows.
func KeepAwake() (release func()) {
	argv := stayAwakeCommand()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.SysProcAttr = detached()
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return func() {}
	}
	go func() { _ = cmd.Wait() }()
	return func() { _ = input.Close() }
}
