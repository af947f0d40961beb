// Package bench_test times the built program beside the floor of each operation:
//
//	go test ./test/bench -run '^$' -bench .
package bench_test

import (
	"cmp"
	"flag"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/convene-dev/convene/internal/testkit"
)

var programs testkit.Programs

func TestMain(m *testing.M) {
	flag.Parse()
	if flag.Lookup("test.bench").Value.String() == "" {
		os.Exit(m.Run())
	}
	testkit.Main(m, &programs)
}

// emptyProgram builds a Go program that does nothing. Its start is the floor E.
func emptyProgram(b *testing.B, w *testkit.World) func() {
	w.Write(b, "empty.go", "package main\n\nfunc main() {}\n")
	build := exec.Command("go", "build", "-o", w.Path("bin", "empty"), w.Path("empty.go"))
	if output, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	return func() { w.Must(b, "empty") }
}

// beside times work and its floor in turn, and reports work's median in milliseconds and in floors.
func beside(b *testing.B, unit string, floor, work func()) {
	var floors, works []time.Duration
	for b.Loop() {
		floors, works = append(floors, timed(floor)), append(works, timed(work))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(works).Seconds()*1000, "ms")
	b.ReportMetric(float64(median(works))/float64(median(floors)), unit)
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func median[T cmp.Ordered](times []T) T {
	slices.Sort(times)
	return times[len(times)/2]
}

// BenchmarkHelp is the cost of starting convene and building its command tree.
func BenchmarkHelp(b *testing.B) {
	w := testkit.New(b, programs)
	beside(b, "E", emptyProgram(b, w), func() { w.Must(b, "convene", "--help") })
}
