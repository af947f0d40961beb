package bench_test

import (
	"testing"
	"time"

	"github.com/convene-dev/convene/internal/testkit"
)

// BenchmarkThreeSeats is what three seats of one second each add to a job that has none, on a warm pool.
func BenchmarkThreeSeats(b *testing.B) {
	w := testkit.New(b, programs)
	w.Write(b, "repo/file.txt", "start\n")
	w.Commit(b)
	w.Write(b, "agents/implement.sh", "echo $STANDIN_CALL >>file.txt; echo Done.")
	w.Write(b, "agents/review.sh", `sleep 1; echo '{"verdict": "approve"}'`)
	job := func(seats string) time.Duration {
		return timed(func() { w.Must(b, "convene", "run", "add a line", "--check", "true", "--reviewers", seats) })
	}
	job("3")
	var added []time.Duration
	repeat(b, 10*time.Second, func() { added = append(added, job("3")-job("0")) })
	b.ReportMetric(median(added).Seconds(), "s")
}
