package bench_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/convene-dev/convene/internal/testkit"
)

// planWorld writes a parent whose children form a seeded random graph, and returns the number of children on its longest path.
func planWorld(b *testing.B, children int, implementer string) (w *testkit.World, longest int) {
	w = testkit.New(b, programs)
	random := rand.New(rand.NewPCG(uint64(children), uint64(b.N)))
	names, depths := make([]string, children), make([]int, children)
	var entries strings.Builder
	for i := range children {
		names[i], depths[i] = fmt.Sprintf("%q", fmt.Sprint("child-", i)), 1
		var needs []string
		for range min(i, random.IntN(3)) {
			need := random.IntN(i)
			needs, depths[i] = append(needs, names[need]), max(depths[i], depths[need]+1)
		}
		longest = max(longest, depths[i])
		fmt.Fprintf(&entries, "  - id: %s\n    depends_on: [%s]\n", names[i], strings.Join(needs, ", "))
		w.Write(b, fmt.Sprintf("repo/.convene/tasks/child-%d/task.json", i), fmt.Sprintf(`{"id":%s,"title":%[1]s,"status":"planning","parent":"parent"}`, names[i]))
		w.Write(b, fmt.Sprintf("repo/.convene/tasks/child-%d/prd.md", i), "Write one more file.\n")
	}
	w.Write(b, "repo/.convene/tasks/parent/task.json", `{"id":"parent","title":"Parent","status":"planning","children":[`+strings.Join(names, ",")+`]}`)
	w.Write(b, "repo/.convene/tasks/parent/prd.md", "Write many files.\n")
	w.Write(b, "repo/.convene/tasks/parent/task-map.md", "---\nchildren:\n"+entries.String()+"---\n")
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
	for b.Loop() {
		w, longest := planWorld(b, 40, "sleep 1; ")
		ratios = append(ratios, timePlan(b, w).Seconds()/max(float64(longest), 40.0/8))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ratios), "floors")
}

// BenchmarkPlanGrowth compares the time per child of 400 instant children with that of 40.
func BenchmarkPlanGrowth(b *testing.B) {
	var small, large []time.Duration
	for b.Loop() {
		few, _ := planWorld(b, 40, "")
		many, _ := planWorld(b, 400, "")
		small, large = append(small, timePlan(b, few)/40), append(large, timePlan(b, many)/400)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(small).Seconds()*1000, "ms/child@40")
	b.ReportMetric(float64(median(large))/float64(median(small)), "growth")
}
