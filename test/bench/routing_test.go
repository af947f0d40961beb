package bench_test

import (
	"testing"

	"github.com/convene-dev/convene/internal/testkit"
)

// BenchmarkRouteExplain is a whole process that resolves a scope, reads the evidence and chooses.
// The choice alone is internal/route's BenchmarkChoose.
func BenchmarkRouteExplain(b *testing.B) {
	w := testkit.New(b, programs)
	w.Must(b, "convene", "models", "--suggest", "--save")
	beside(b, "E", emptyProgram(b, w), func() {
		w.Must(b, "convene", "route", "explain", "fix the flaky parser test", "--verification", "checks")
	})
}
