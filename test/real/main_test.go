//go:build real

// Package real_test runs convene with real programs: the pinned agent CLIs against a scripted
// endpoint, and other tools that `go test ./...` must not need. Run it with -tags real.
package real_test

import (
	"testing"

	"github.com/convene-dev/convene/internal/testkit"
)

var programs testkit.Programs

func TestMain(m *testing.M) { testkit.Main(m, &programs) }
