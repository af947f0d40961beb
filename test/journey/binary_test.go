package journey_test

import (
	"bytes"
	"os"
	"testing"
)

// A look-up of methods by name makes the linker keep them all, which every hook and command pays for in page faults.
func TestTheBinaryExecutesNoTemplate(t *testing.T) {
	binary, err := os.ReadFile(programs.Path("convene"))
	if err != nil {
		t.Fatal(err)
	}
	if bytes.Contains(binary, []byte("text/template.(*state).evalField")) {
		t.Error("text/template is linked in; `go build -ldflags=-dumpdep ./cmd/convene` shows what calls it")
	}
}
