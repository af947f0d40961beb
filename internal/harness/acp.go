package harness

import (
	"fmt"
)

func acpAgent(name string, command []string) *Harness {
	h := &Harness{Name: name, check: func(Request) error { return fmt.Errorf("%s is an ACP agent, which convene cannot drive", name) }}
	if len(command) > 0 {
		h.Program = command[0]
	}
	return h
}
