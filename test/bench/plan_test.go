package bench_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/convene-dev/convene/internal/testkit"
)

// planWorld writes a parent whose children form a seeded random graph, and returns the number of children on its longest path.
func planWorld(b *testing.B, count, seed int, implementer string) (w *testkit.World, longest int) {
	w = testkit.New(b, programs)
	random := rand.New(rand.NewPCG(uint64(count), uint64(seed)))
	children, depths := make([]testkit.Subtask, count), make([]int, count)
	for i := range children {
		children[i], depths[i] = testkit.Subtask{Name: fmt.Sprint("child-", i), Brief: "Write one more file."}, 1
		for range min(i, random.IntN(3)) {
			need := random.IntN(i)
			children[i].Needs, depths[i] = append(children[i].Needs, children[need].Name), max(depths[i], depths[need]+1)
		}
		longest = max(longest, depths[i])
	}
	w.WritePlan(b, "parent", children)
	w.Write(b, "agents/implement.sh", implementer+"echo $CONVENE_RUN > $CONVENE_RUN; echo Done.\n")
	w.Commit(b)
	return w, longest
}

func timePlan(b *testing.B, w *testkit.World) time.Duration {
	return timed(func() { w.Must(b, "convene", "run", "--task", "parent", "--check", "true", "--jobs", "8") })
}

// BenchmarkPlanSchedule compares 40 children of one second each with the larger of their critical path and their total over 8.
func BenchmarkPlanSchedule(b *testing.B) {
	var ratios []float64
	repeat(b, 25*time.Second, func() {
		w, longest := planWorld(b, 40, len(ratios), "sleep 1; ")
		ratios = append(ratios, timePlan(b, w).Seconds()/max(float64(longest), 40.0/8))
	})
	b.ReportMetric(median(ratios), "floors")
	b.ReportMetric(slices.Max(ratios), "worst")
}

// BenchmarkPlanGrowth compares the time per child of 400 instant children with that of 40.
func BenchmarkPlanGrowth(b *testing.B) {
	var small, large []time.Duration
	for b.Loop() {
		few, _ := planWorld(b, 40, 1, "")
		many, _ := planWorld(b, 400, 1, "")
		small, large = append(small, timePlan(b, few)/40), append(large, timePlan(b, many)/400)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(small).Seconds()*1000, "ms/child@40")
	b.ReportMetric(float64(median(large))/float64(median(small)), "growth")
}
