// Package bench_test times the built program beside the floor of each operation. This runs all of it:
//
//	go run ./test/bench/report
package bench_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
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

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// atScales runs a benchmark at the usual size and at ten times that. The report puts the two side by side.
func atScales(b *testing.B, bench func(b *testing.B, scale int)) {
	for _, scale := range []int{1, 10} {
		b.Run(fmt.Sprint("x", scale), func(b *testing.B) { bench(b, scale) })
	}
}

// repeat takes samples for -benchtime, and then until it has five or has spent patience.
func repeat(b *testing.B, patience time.Duration, sample func()) {
	start, taken := time.Now(), 0
	for ; b.Loop(); taken++ {
		sample()
	}
	for ; taken < 5 && time.Since(start) < patience; taken++ {
		sample()
	}
	b.ReportMetric(0, "ns/op")
}

// beside times work and its floor in turn, and reports work's median in milliseconds and in floors.
func beside(b *testing.B, unit string, floor, work func()) {
	var floors, works []time.Duration
	repeat(b, 10*time.Second, func() { floors, works = append(floors, timed(floor)), append(works, timed(work)) })
	reportBeside(b, unit, floors, works)
}

func reportBeside(b *testing.B, unit string, floors, works []time.Duration) {
	b.ReportMetric(milliseconds(median(works)), "ms")
	b.ReportMetric(float64(median(works))/float64(median(floors)), unit)
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func median[T cmp.Ordered](values []T) T {
	slices.Sort(values)
	return values[len(values)/2]
}

// emptyProgram returns the floor E: starting a Go program that does nothing.
func emptyProgram(b *testing.B, w *testkit.World) func() {
	install(b, w, "empty", "func main() {}")
	return func() { w.Must(b, "empty") }
}

// worktree is the floor W.
func worktree(b *testing.B, w *testkit.World) {
	w.Must(b, "git", "worktree", "add", "-q", "--detach", w.Path("floor"))
	w.Must(b, "git", "worktree", "remove", w.Path("floor"))
}

var built = map[string]string{}

// install puts a Go program on the world's PATH. Each source is compiled once.
func install(b *testing.B, w *testkit.World, name, source string) {
	if built[source] == "" {
		program := programs.Path(fmt.Sprint("program", len(built)))
		must(b, os.WriteFile(program+".go", []byte("package main\n"+source), 0o600))
		if output, err := exec.Command("go", "build", "-o", program, program+".go").CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, output)
		}
		built[source] = program
	}
	_ = os.Remove(w.Path("bin", name))
	must(b, os.Symlink(built[source], w.Path("bin", name)))
}

// peakProgram runs its arguments and records the peak resident size of the largest process. The kernel starts a
// child's figure from its parent's, so the parent must be smaller than a benchmark is.
const peakProgram = `import ("os"; "os/exec"; "strconv"; "syscall")
func main() {
	child := exec.Command(os.Args[1], os.Args[2:]...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	child.Run()
	size := child.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	os.WriteFile(os.Getenv("WORK")+"/peak", strconv.AppendInt(nil, size, 10), 0o600)
	os.Exit(child.ProcessState.ExitCode())
}`

// reportPeak reports the memory of the command that run puts behind the program "peak".
func reportPeak(b *testing.B, w *testkit.World, run func()) {
	install(b, w, "peak", peakProgram)
	run()
	recorded, err := os.ReadFile(w.Path("peak"))
	must(b, err)
	size, err := strconv.ParseFloat(string(recorded), 64)
	must(b, err)
	if runtime.GOOS != "darwin" {
		size *= 1024
	}
	b.ReportMetric(size/1e6, "MB")
}

// reportServerPeak reports the most memory that a running process has had so far, where /proc tells.
func reportServerPeak(b *testing.B, server *exec.Cmd) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.Process.Pid))
	if _, peak, found := strings.Cut(string(status), "VmHWM:"); found {
		kibibytes, err := strconv.ParseFloat(strings.Fields(peak)[0], 64)
		must(b, err)
		b.ReportMetric(kibibytes*1024/1e6, "MB")
	}
}
