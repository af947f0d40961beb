package bench_test

import (
	"fmt"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/convene-dev/convene/internal/testkit"
)

// busyHome has 10,000 runs, all from today, in 3,000 jobs of which 100 are not settled, and a project of 100 tasks.
// It returns a real job, and a run of 100,000 events.
func busyHome(b *testing.B) (w *testkit.World, jobID, longRun string) {
	w = testkit.New(b, programs)
	w.Write(b, "home/.convene/config.yaml", "models: [claude/claude-opus-4-6, codex/gpt-5.5]\n")
	for i := range 100 {
		w.Write(b, fmt.Sprintf("repo/.convene/tasks/01-01-task-%d/task.json", i), fmt.Sprintf(`{"title": "Task %d", "status": "planning"}`, i))
	}
	w.Commit(b)
	w.Write(b, "agents/implement.sh", "seq 300 > numbers.txt; echo Done.")
	jobID = gjson.Get(w.Must(b, "convene", "run", "count", "--check", "true", "--json"), "job_id").Str
	storeJobs(b, w, 3000)
	return w, jobID, storeRuns(b, w, 10_000, 100_000)
}

// BenchmarkDashboardAnswers times what each page asks of the server. The floor is a request for a small embedded file.
func BenchmarkDashboardAnswers(b *testing.B) {
	w, job, long := busyHome(b)
	b.Run("start", func(b *testing.B) {
		beside(b, "E", emptyProgram(b, w), func() { w.Dashboard(b, "ui").Stop() })
	})
	ui := w.Dashboard(b, "ui")
	for _, page := range [][2]string{
		{"overview", "overview"}, {"jobs", "jobs"}, {"job", "jobs/" + job}, {"diff", "jobs/" + job + "/diff"}, {"runs", "runs"},
		{"transcript", "runs/" + long + "/events"}, {"tasks", "tasks"}, {"routing", "routing"}, {"settings", "settings"},
	} {
		first := timed(func() { ui.Get(b, page[1]) })
		b.Run(page[0], func(b *testing.B) {
			beside(b, "requests", func() { ui.Send(b, "GET", "/assets/"+ui.Token+"/icon.svg", "") }, func() { ui.Get(b, page[1]) })
			b.ReportMetric(first.Seconds()*1000, "first-ms")
		})
	}
}
