//go:build real

package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/convene-dev/convene/internal/testkit"
)

// timeFleet runs independent children on workers with two slots each.
func timeFleet(b *testing.B, workers, children int, implementer string) time.Duration {
	w := testkit.New(b, programs)
	var subtasks []testkit.Subtask
	for i := range children {
		subtasks = append(subtasks, testkit.Subtask{Name: fmt.Sprint("child-", i), Brief: "Write one more file."})
	}
	w.WritePlan(b, "parent", subtasks)
	w.Write(b, "agents/implement.sh", implementer+"echo $CONVENE_RUN > $CONVENE_RUN; echo Done.\n")
	w.Commit(b)
	fleet := testkit.NewFleet(b, programs, w)
	defer fleet.Stop()
	for i := range workers {
		defer fleet.StartWorker(b, fmt.Sprint("worker-", i), []string{"claude"}, "--slots", "2").Kill()
	}
	return timed(func() {
		w.Must(b, "convene", "run", "--fleet", "--remote", "origin", "--task", "parent", "--check", "true")
	})
}

// BenchmarkFleetSpeedup compares four workers with one, on 32 children of two seconds each.
func BenchmarkFleetSpeedup(b *testing.B) {
	var one, four []time.Duration
	for b.Loop() {
		one, four = append(one, timeFleet(b, 1, 32, "sleep 2; ")), append(four, timeFleet(b, 4, 32, "sleep 2; "))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(one).Seconds(), "s/one")
	b.ReportMetric(median(four).Seconds(), "s/four")
	b.ReportMetric(float64(median(one))/float64(median(four)), "speedup")
}

// BenchmarkFleetGrowth compares the time per child of 400 instant children with that of 40.
func BenchmarkFleetGrowth(b *testing.B) {
	if testing.Short() {
		b.Skip("it takes minutes")
	}
	var small, large []time.Duration
	for b.Loop() {
		small, large = append(small, timeFleet(b, 2, 40, "")/40), append(large, timeFleet(b, 2, 400, "")/400)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(small).Seconds()*1000, "ms/child@40")
	b.ReportMetric(float64(median(large))/float64(median(small)), "growth")
}
