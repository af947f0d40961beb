package bench_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/convene-dev/convene/internal/testkit"
	"github.com/convene-dev/convene/internal/workflow"
)

// projectWithTasks is a new project with that many tasks, one of them active in the Claude conversation "one".
func projectWithTasks(b *testing.B, count int) *testkit.World {
	w := testkit.New(b, programs)
	for _, file := range workflow.Scaffold() {
		w.Write(b, "repo/.convene/"+file.Path, file.Content)
	}
	w.Write(b, "repo/.convene/.developer", "name=dev\n")
	w.Write(b, "repo/docs/style.md", strings.Repeat("Errors name their cause and the next step.\n", 100))
	w.Commit(b)
	dir := w.Must(b, "convene", "task", "create", "Add a login page", "-d", "Users sign in with a password.")
	w.Must(b, "convene", "task", "add-context", dir, "implement", "docs/style.md")
	w.Must(b, "env", "CLAUDE_CODE_SESSION_ID=one", "convene", "task", "start", dir)
	record, err := os.ReadFile(w.Path("repo", dir, "task.json"))
	if err != nil {
		b.Fatal(err)
	}
	for i := 1; i < count; i++ {
		w.Write(b, fmt.Sprintf("repo/.convene/tasks/01-01-task-%d/task.json", i), string(record))
	}
	return w
}

func BenchmarkHook(b *testing.B) {
	for _, count := range []int{3, 1000} {
		for _, hook := range []struct{ event, input, want string }{
			{"start", `"source": "startup"`, "Active task"},
			{"prompt", `"prompt": "continue"`, "in_progress"},
			{"dispatch", `"tool_name": "Agent", "tool_input": {"subagent_type": "convene-implement", "prompt": "Do it."}`, "Errors name"},
		} {
			b.Run(fmt.Sprintf("%s/%d tasks", hook.event, count), func(b *testing.B) {
				w := projectWithTasks(b, count)
				input := fmt.Sprintf(`{"session_id": "one", "cwd": %q, %s}`, w.Path("repo"), hook.input)
				beside(b, "E", emptyProgram(b, w), func() {
					command := w.Command("convene", "hook", "claude", hook.event)
					command.Stdin = strings.NewReader(input)
					if output, err := command.Output(); err != nil || !strings.Contains(string(output), hook.want) {
						b.Fatalf("%v: %s", err, output)
					}
				})
			})
		}
	}
}

func BenchmarkTaskList(b *testing.B) {
	for _, count := range []int{1000, 10000} {
		b.Run(fmt.Sprint(count, " tasks"), func(b *testing.B) {
			w := projectWithTasks(b, count)
			beside(b, "E", emptyProgram(b, w), func() {
				if lines := strings.Count(w.Must(b, "convene", "task", "list"), "\n") + 1; lines != count {
					b.Fatalf("%d lines", lines)
				}
			})
		})
	}
}

func BenchmarkContinue(b *testing.B) {
	w := projectWithTasks(b, 1000)
	beside(b, "E", emptyProgram(b, w), func() { w.Must(b, "convene", "continue", "add-a-login-page") })
}
