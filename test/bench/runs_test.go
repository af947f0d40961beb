//go:build unix

package bench_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/convene-dev/convene/internal/harness"
	"github.com/convene-dev/convene/internal/run"
	"github.com/convene-dev/convene/internal/testkit"
)

const (
	claudeResult = `{"type":"result","subtype":"success","is_error":false,"num_turns":1,"result":"done","session_id":"s","total_cost_usd":0.01}`
	codexResult  = `{"type":"thread.started","thread_id":"s"}
{"type":"item.completed","item":{"type":"agent_message","text":"done"}}
{"type":"turn.completed","usage":{"input_tokens":100,"output_tokens":20}}`
)

// instantAgent replaces a stand-in with the smallest Go program that prints stream.
func instantAgent(b *testing.B, w *testkit.World, name, stream string) {
	buildInto(b, w, name, fmt.Sprintf(`import "os"; func main() { os.Stdout.WriteString(%q) }`, stream+"\n"))
}

// peakProgram runs its arguments and prints their peak resident size. A child's figure starts from its parent's,
// so the parent must be smaller than this benchmark is.
const peakProgram = `import ("os"; "os/exec"; "syscall")
func main() {
	child := exec.Command(os.Args[1], os.Args[2:]...)
	if child.Run() != nil { os.Exit(1) }
	println(child.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
}`

func buildInto(b *testing.B, w *testkit.World, name, source string) {
	w.Write(b, "program.go", "package main\n"+source)
	_ = os.Remove(w.Path("bin", name))
	if output, err := exec.Command("go", "build", "-o", w.Path("bin", name), w.Path("program.go")).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
}

// BenchmarkExec is a whole run around an agent that answers at once. The agent's own start is counted.
func BenchmarkExec(b *testing.B) {
	for _, variant := range [][]string{
		{"routed"},
		{"model", "--model", "claude/claude-opus-4-6:high"},
		{"role", "--role", "explore"},
		{"priced", "--model", "codex/gpt-5.5"},
	} {
		b.Run(variant[0], func(b *testing.B) {
			w := testkit.New(b, programs)
			instantAgent(b, w, "claude", claudeResult)
			instantAgent(b, w, "codex", codexResult)
			beside(b, "E", emptyProgram(b, w), func() { w.Must(b, "convene", append([]string{"exec", "hi"}, variant[1:]...)...) })
		})
	}
}

// BenchmarkTenThousandRuns reads a full store, from the directory of its newest runs and from that of its oldest.
func BenchmarkTenThousandRuns(b *testing.B) {
	w := testkit.New(b, programs)
	for i := range 10_000 {
		record, err := run.Store(w.Path("home/.convene/runs")).Claim(b.Context(), fmt.Sprintf("20260101-000000-%06x", i), nil)
		if err != nil {
			b.Fatal(err)
		}
		record.Meta = run.Meta{Dir: w.Path("repo"), Route: harness.Model{Harness: "claude"}, Prompt: strings.Repeat("brief ", 300)}
		if i < 10 {
			record.Meta.Dir = w.Path("tmp")
		}
		if err := record.Publish(); err != nil {
			b.Fatal(err)
		}
		record.Emit(harness.Event{T: harness.EventLifecycle, Event: "session", Data: fmt.Appendf(nil, `{"session_id":"%d"}`, i)})
		record.End(run.Envelope{Status: run.OK, Result: strings.Repeat("answer ", 300)})
	}
	floor := emptyProgram(b, w)
	for _, verb := range []string{"status", "list"} {
		for age, dir := range map[string]string{"newest": "repo", "oldest": "tmp"} {
			b.Run(verb+"/"+age, func(b *testing.B) {
				beside(b, "E", floor, func() {
					command := w.Command("convene", verb)
					command.Dir = w.Path(dir)
					if output, err := command.Output(); err != nil || !bytes.Contains(output, []byte(`"status":"ok"`)) {
						b.Fatalf("%v: %s", err, output)
					}
				})
			})
		}
	}
}

// BenchmarkResultWait is the time from the agent's last instruction to the exit of `result --wait`.
func BenchmarkResultWait(b *testing.B) {
	w := testkit.New(b, programs)
	w.Must(b, "mkfifo", w.Path("go"))
	_ = os.Remove(w.Path("bin", "claude"))
	w.Write(b, "bin/claude", "#!/bin/sh\nread word < $WORK/go\necho '"+claudeResult+"'\n")
	var delays, cpu []time.Duration
	for b.Loop() {
		w.Must(b, "convene", "start", "hi")
		waiter := w.Command("convene", "result", "--wait")
		if err := waiter.Start(); err != nil {
			b.Fatal(err)
		}
		time.Sleep(200 * time.Millisecond)
		delays = append(delays, timed(func() {
			if os.WriteFile(w.Path("go"), []byte("\n"), 0o600) != nil || waiter.Wait() != nil {
				b.Fatal("the run failed")
			}
		}))
		cpu = append(cpu, waiter.ProcessState.UserTime()+waiter.ProcessState.SystemTime())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(delays).Seconds()*1000, "ms")
	b.ReportMetric(median(cpu).Seconds()*1000, "waiter-cpu-ms")
}

// BenchmarkSupervisorMemory is a supervisor's peak resident size while its agent prints a great deal.
func BenchmarkSupervisorMemory(b *testing.B) {
	const seventyMB = `head -c 70000000 /dev/zero | tr '\0' x`
	text := strings.Repeat("Some ordinary words, as an agent would write them. ", 20)
	claudeLine := `{"type":"assistant","message":{"content":[{"type":"text","text":"` + text + `"}]}}`
	codexLine := `{"type":"item.completed","item":{"type":"agent_message","text":"` + text + `"}}`
	gigabyteOf := func(line string) string { return "yes '" + line + "' | head -n " + strconv.Itoa(1e9/len(line)) }
	for _, variant := range []struct{ name, model, script, end string }{
		{"1GB-stream", "claude", gigabyteOf(claudeLine), claudeResult},
		{"1GB-stream-priced", "codex/gpt-5.5", gigabyteOf(codexLine), codexResult},
		{"70MB-line", "claude", `printf '{"type":"assistant","message":{"content":[{"type":"text","text":"'; ` + seventyMB + `; echo '"}]}}'`, claudeResult},
		{"70MB-result", "claude", `printf '{"type":"result","num_turns":1,"result":"'; ` + seventyMB + `; echo '"}'`, ""},
	} {
		b.Run(variant.name, func(b *testing.B) {
			w := testkit.New(b, programs)
			w.Write(b, "agents/agent.raw", variant.script+"\necho '"+variant.end+"'\n")
			buildInto(b, w, "peak", peakProgram)
			var peak int64
			for b.Loop() {
				result := w.Run(b, "peak", "convene", "exec", "hi", "--model", variant.model)
				size, err := strconv.ParseInt(strings.TrimSpace(result.Stderr), 10, 64)
				if err != nil {
					b.Fatalf("%+v", result)
				}
				peak = max(peak, size)
				_ = os.RemoveAll(w.Path("home/.convene/runs"))
			}
			if runtime.GOOS != "darwin" {
				peak *= 1024
			}
			b.ReportMetric(float64(peak)/1e6, "MB")
		})
	}
}
