package bench_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/convene-dev/convene/internal/config"
	"github.com/convene-dev/convene/internal/harness"
	"github.com/convene-dev/convene/internal/record"
	"github.com/convene-dev/convene/internal/run"
	"github.com/convene-dev/convene/internal/store"
	"github.com/convene-dev/convene/internal/testkit"
)

// busyHome has 10,000 runs, all from today, in 3,000 jobs of which 100 are not settled, and a project of 100 tasks.
// It returns a real job, and a run of 100,000 events.
func busyHome(b *testing.B) (w *testkit.World, jobID, longRun string) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	w = testkit.New(b, programs)
	w.Write(b, "home/.convene/config.yaml", "models: [claude/claude-opus-4-6, codex/gpt-5.5]\n")
	for i := range 100 {
		w.Write(b, fmt.Sprintf("repo/.convene/tasks/01-01-task-%d/task.json", i), fmt.Sprintf(`{"title": "Task %d", "status": "planning"}`, i))
	}
	w.Commit(b)
	w.Write(b, "agents/implement.sh", "seq 300 > numbers.txt; echo Done.")
	jobID = gjson.Get(w.Must(b, "convene", "run", "count", "--check", "true", "--json"), "job_id").Str

	db, err := store.Open(b.Context(), config.Home(w.Path("home/.convene")))
	must(err)
	defer db.Close()
	jobs, err := db.Jobs(b.Context(), store.JobFilter{})
	must(err)
	for i := range 3000 {
		job := *jobs[0]
		if job.ID, job.Landed = fmt.Sprintf("%08x", i), i%30 != 0; i%60 == 0 {
			job.Outcome = record.Blocked
		}
		must(db.SaveJob(b.Context(), "repo", &job, []byte(strings.Repeat(" ", 3000))))
		attempt := store.RoutedAttempt{Model: fmt.Sprint("claude/model-", i%6), Passed: i%7 > i%6, CostUSD: new(float64(6-i%6) / 10)}
		routed := store.RoutedJob{ID: job.ID, Role: "implement", Kind: "fix", At: time.Now(), Attempts: []store.RoutedAttempt{attempt}}
		must(db.RecordRoutedJob(b.Context(), routed, func([]byte) ([]byte, error) { return []byte("{}"), nil }))
	}
	for i := range 10_000 {
		longRun = fmt.Sprintf("20260101-000000-%06x", i)
		recorder, err := run.Store(w.Path("home/.convene/runs")).Claim(b.Context(), longRun, nil)
		must(err)
		recorder.Meta = run.Meta{Route: harness.Model{Harness: "claude"}, Prompt: strings.Repeat("brief ", 300), JobID: fmt.Sprintf("%08x", i*3/10)}
		must(recorder.Publish())
		for n := 1; i == 9999 && n <= 100_000; n++ {
			recorder.Emit(harness.Event{T: harness.EventMessage, TS: time.Now(), Text: fmt.Sprint(strings.Repeat("Some ordinary words. ", 10), "event ", n)})
		}
		recorder.End(run.Envelope{Status: run.OK, Result: strings.Repeat("answer ", 300), CostUSD: new(0.01)})
	}
	return w, jobID, longRun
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
