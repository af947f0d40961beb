package bench_test

import (
	"fmt"
	"strings"
	"testing"
)

func BenchmarkHook(b *testing.B) {
	for _, count := range []int{3, 1000} {
		w := projectWithTasks(b, count)
		for _, hook := range []struct{ event, input, want string }{
			{"start", `"source": "startup"`, "Active task"},
			{"prompt", `"prompt": "continue"`, "in_progress"},
			{"dispatch", `"tool_name": "Agent", "tool_input": {"subagent_type": "convene-implement", "prompt": "Do it."}`, "Errors name"},
		} {
			b.Run(fmt.Sprintf("%s/%d tasks", hook.event, count), func(b *testing.B) {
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
