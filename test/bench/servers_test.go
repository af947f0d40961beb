//go:build unix

package bench_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/convene-dev/convene/internal/testkit"
)

// Each call to a server is timed beside the command that does the same, whose cost is the unit "cli", or else beside E.

// atBothSizes gives a world whose agents answer at once, with 20 or 200 runs, tasks and trusted folders, and 2 or 20 jobs.
func atBothSizes(b *testing.B, bench func(b *testing.B, w *testkit.World, scale int)) {
	atScales(b, func(b *testing.B, scale int) {
		w := projectWithTasks(b, 20*scale)
		w.Write(b, "agents/implement.sh", "echo $STANDIN_CALL > made; echo Made.")
		w.Commit(b)
		instantAgent(b, w, "claude", claudeResult)
		settings := "trusted_folders:\n"
		for i := range 20 * scale {
			w.Write(b, fmt.Sprintf("tmp/%d/file", i), "")
			settings += fmt.Sprintf("  - %s/%d\n", w.Path("tmp"), i)
			w.Must(b, "convene", "exec", "hi", "--model", "claude")
		}
		for range 2 * scale {
			w.Must(b, "convene", "run", "x", "--check", "true", "--model", "codex", "--reviewer", "codex")
		}
		w.Write(b, "home/.convene/config.yaml", settings)
		bench(b, w, scale)
	})
}

func BenchmarkMCP(b *testing.B) {
	atBothSizes(b, func(b *testing.B, w *testkit.World, scale int) {
		c, empty := w.Connect(b, "mcp"), emptyProgram(b, w)
		recent := c.Call("status", "")
		jobID, runID := recent.Get("jobs.0.job_id").Str, recent.Get("runs.0.run_id").Str
		w.Write(b, "batch.json", `{"role": "explore", "model": "claude", "tasks": `+tasksOf(3*scale)+`}`)
		w.Write(b, "repo/draft.txt", strings.Repeat("a line\n", 10*scale))
		task := w.Must(b, "sh", "-c", "ls -d .convene/tasks/[0-9]* | head -1")

		b.Run("connect", func(b *testing.B) { beside(b, "E", empty, func() { w.Connect(b, "mcp").Kill() }) })
		b.Run("list_tools", func(b *testing.B) { beside(b, "E", empty, func() { c.Request("tools/list", "{}") }) })
		for _, one := range []struct{ name, arguments, want, command string }{
			{"status", "", "jobs", "job list"},
			{"status/job", testkit.Member("id", jobID), "verified", "job show " + jobID},
			{"status/run", testkit.Member("id", runID), "done", "result " + runID},
			{"wait/job", testkit.Member("id", jobID), "verified", "job wait " + jobID},
			{"wait/run", testkit.Member("id", runID), "done", "result --wait " + runID},
			{"continue", testkit.Member("task", task), "Next", "continue " + task},
			{"exec", `"prompt": "hi", "model": "claude", "wait": 60`, "done", "exec hi --model claude"},
			{"exec/batch", `"role": "explore", "model": "claude", "wait": 60, "tasks": ` + tasksOf(3*scale), "done", "batch ../batch.json"},
			{"run", `"brief": "x", "checks": ["true"], "models": ["codex"], "reviewers": ["codex"], "wait": 60`, "verified", "run x --check true --model codex --reviewer codex"},
			{"review", `"reviewers": ["codex"], "wait": 60`, "verified", "review --reviewer codex"},
		} {
			tool, _, _ := strings.Cut(one.name, "/")
			b.Run(one.name, func(b *testing.B) {
				beside(b, "cli", func() { w.Must(b, "convene", strings.Fields(one.command)...) }, func() {
					if result := c.Call(tool, one.arguments).String(); !strings.Contains(result, one.want) {
						b.Fatal(result)
					}
				})
				reportServerPeak(b, c.Process)
			})
		}
		w.Write(b, "agents/explore.sh", "sleep 60")
		b.Run("exec+stop", func(b *testing.B) {
			beside(b, "cli", func() { startAndStop(b, w) }, func() {
				c.Call("stop", testkit.Member("id", c.Call("exec", `"prompt": "hi", "role": "explore", "model": "codex"`).Get("run_id").Str))
			})
		})
	})
}

func startAndStop(b *testing.B, w *testkit.World) {
	started := w.Must(b, "convene", "start", "hi", "--role", "explore", "--model", "codex")
	w.Must(b, "convene", "stop", strings.Split(started, `"`)[3])
}

func BenchmarkRPC(b *testing.B) {
	atBothSizes(b, func(b *testing.B, w *testkit.World, scale int) {
		c, empty := w.Connect(b, "rpc"), emptyProgram(b, w)
		ends := func(command, arguments string) (id string) {
			started := c.Data(command, arguments)
			for range started.Get("agentIds").Array() {
				if end := c.Until("type", "background_agent_end"); !end.Get("success").Bool() {
					b.Fatal(end)
				}
			}
			c.Passed = nil
			return started.Get("agentIds.0").Str
		}
		id := ends("spawn", `"model": "claude", "tasks": `+tasksOf(20*scale))
		path, flips := testkit.Member("path", w.Path("repo")), 0
		for _, one := range []struct {
			name string
			work func()
		}{
			{"connect", func() { fresh := w.Connect(b, "rpc"); fresh.Data("parent_turn", ""); fresh.Kill() }},
			{"get_settings", func() { c.Data("get_settings", "") }},
			{"set_settings", func() {
				flips++
				c.Data("set_settings", `"settings": {"agentModels": {"docs": ["`+[]string{"claude", "codex"}[flips%2]+`"]}}`)
			}},
			{"evaluate_context_trust", func() { c.Data("evaluate_context_trust", path) }},
			{"trust+untrust", func() { c.Data("trust_context_folder", path); c.Data("untrust_context_folder", path) }},
			{"trust+remove", func() { c.Data("trust_context_folder", path); c.Data("remove_trusted_context_folder", path) }},
			{"list_agent_types", func() { c.Data("list_agent_types", "") }},
			{"list_background_agents", func() { c.Data("list_background_agents", "") }},
			{"get_dashboard_snapshot", func() { c.Data("get_dashboard_snapshot", "") }},
			{"parent_turn", func() { c.Data("parent_turn", "") }},
			{"attach", func() { ends("attach", testkit.Member("agentId", id)) }},
		} {
			b.Run(one.name, func(b *testing.B) {
				beside(b, "E", empty, one.work)
				reportServerPeak(b, c.Process)
			})
		}
		for _, shape := range [][2]string{{"task", `"hi"`}, {"tasks", tasksOf(3 * scale)}, {"chain", tasksOf(3 * scale)}} {
			mode, items := shape[0], shape[1]
			arguments := fmt.Sprintf(`"agent": "explore", "model": "claude", %q: %s`, mode, items)
			w.Write(b, "batch.json", "{"+arguments+"}")
			b.Run("spawn/"+mode, func(b *testing.B) {
				beside(b, "cli", func() { w.Must(b, "convene", "batch", "../batch.json") }, func() { ends("spawn", arguments) })
				reportServerPeak(b, c.Process)
			})
		}
		w.Write(b, "agents/explore.sh", "sleep 60")
		b.Run("spawn+stop", func(b *testing.B) {
			beside(b, "cli", func() { startAndStop(b, w) }, func() {
				c.Data("stop", testkit.Member("agentId", c.Data("spawn", `"task": "hi", "model": "codex"`).Get("agentId").Str))
			})
		})
	})
}

// BenchmarkRPCRelay replays a stored run, beside `convene messages`. On Linux it also reports the server's peak
// memory after a reader that read nothing until the run had ended.
func BenchmarkRPCRelay(b *testing.B) {
	for _, events := range []int{10_000, 100_000} {
		b.Run(strconv.Itoa(events), func(b *testing.B) {
			w := testkit.New(b, programs)
			message := `{"type":"assistant","message":{"content":[{"type":"text","text":"` + strings.Repeat("word ", 80) + `"}]}}` + "\n"
			w.Write(b, "stream", strings.Repeat(message, events)+claudeResult+"\n")
			w.Write(b, "agents/explore.raw", "cat $WORK/stream")
			c := w.Connect(b, "rpc")
			id := c.Data("spawn", `"task": "hi", "model": "claude"`).Get("agentId").Str
			w.Must(b, "convene", "result", id, "--wait")
			for c.Next().Get("type").Str != "background_agent_end" {
			}
			attach := fmt.Sprintf(`echo '{"type": "attach", "agentId": %q}' | convene rpc > /dev/null`, id)
			beside(b, "cli", func() { w.Must(b, "sh", "-c", "convene messages "+id+" > /dev/null") }, func() { w.Must(b, "sh", "-c", attach) })
			reportServerPeak(b, c.Process)
		})
	}
}
