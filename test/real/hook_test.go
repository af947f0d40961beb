//go:build real

package real_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/convene-dev/convene/internal/testkit"
	"github.com/convene-dev/convene/internal/testkit/endpoint"
)

// hookedProject is a project with one task, whose host calls convene's hooks. Its spec is far longer than
// the context that a hook may add, and ends in a marker.
func hookedProject(t *testing.T, host, settingsFile, spawnTools string) (*testkit.World, *endpoint.Server) {
	t.Parallel()
	w := testkit.New(t, programs)
	var events []string
	for _, e := range [][3]string{{"SessionStart", "", "start"}, {"UserPromptSubmit", "", "prompt"}, {"PreToolUse", spawnTools, "dispatch"}, {"SubagentStart", "", "dispatch"}, {"Stop", "", "stop"}} {
		if host == "codex" || e[0] != "SubagentStart" {
			events = append(events, fmt.Sprintf(`%q: [{"matcher": %q, "hooks": [{"type": "command", "command": "convene hook %s %s"}]}]`, e[0], e[1], host, e[2]))
		}
	}
	w.Write(t, "repo/"+settingsFile, `{"hooks": {`+strings.Join(events, ", ")+`}}`)
	w.Write(t, "repo/.convene/spec/style.md", strings.Repeat("A rule of the house.\n", 1400)+"END-OF-THE-SPEC\n")
	w.Commit(t)
	w.Must(t, "convene", "task", "create", "Greet", "--slug", "greeting", "-d", "THE-TASKS-BRIEF")
	w.Must(t, "convene", "task", "add-context", "greeting", "implement", ".convene/spec/style.md")
	return w, w.UseReal(t, host)
}

func requestWith(t *testing.T, server *endpoint.Server, texts ...string) endpoint.Request {
	t.Helper()
	for _, request := range server.Requests() {
		if !slices.ContainsFunc(texts, func(text string) bool { return !request.Has(text) }) {
			return request
		}
	}
	t.Fatalf("no request holds %q; the last had the results %q", texts, server.Last().Results)
	return endpoint.Request{}
}

// delegate has the main agent start the task from its shell and then make the call. Subagents just answer.
func delegate(w *testkit.World, call endpoint.Reply, then ...endpoint.Reply) endpoint.Script {
	main := endpoint.Steps(append([]endpoint.Reply{endpoint.Shell(programs.Path("convene") + " task start greeting"), call}, then...)...)
	return func(request endpoint.Request) endpoint.Reply {
		if request.Turn > 0 || !request.Has("THE-USERS-WORDS") {
			_ = os.WriteFile(w.Path("heard"), nil, 0o644)
			return endpoint.Say("done")
		}
		return main(request)
	}
}

func TestClaudeCodeReceivesWhatTheHooksAdd(t *testing.T) {
	w, server := hookedProject(t, "claude", ".claude/settings.json", "Agent")
	w.Write(t, "repo/.claude/agents/convene-implement.md", "---\nname: convene-implement\ndescription: Implements a task.\n---\nTHE-AGENTS-OWN-TEXT\n")
	server.Play(delegate(w, endpoint.Call("Agent", `{"description": "build", "subagent_type": "convene-implement", "prompt": "Build it.", "run_in_background": false}`)))
	w.Must(t, "sh", "-c", "echo THE-USERS-WORDS | claude -p --permission-mode acceptEdits --allowedTools Bash")
	requestWith(t, server, "Choose the lightest path", "Status: no_task")
	requestWith(t, server, "THE-AGENTS-OWN-TEXT", "THE-TASKS-BRIEF", "END-OF-THE-SPEC", "Build it.")

	w.Must(t, "sh", "-c", "echo again | claude -p --continue")
	requestWith(t, server, "Task: greeting (in_progress)")
}

func TestClaudeCodeStopsAnImplementerFromStartingAnother(t *testing.T) {
	w, server := hookedProject(t, "claude", ".claude/settings.json", "Agent")
	w.Write(t, "repo/.claude/agents/convene-implement.md", "---\nname: convene-implement\ndescription: Implements a task.\n---\nImplement.\n")
	server.Play(endpoint.Steps(endpoint.Call("Agent", `{"description": "build", "subagent_type": "convene-implement", "prompt": "Build it.", "run_in_background": false}`)))
	w.Must(t, "sh", "-c", "echo go | claude -p --permission-mode acceptEdits")
	requestWith(t, server, "an implementer cannot start another")
}

func TestCodexReceivesWhatTheHooksAdd(t *testing.T) {
	t.Run("in the spawning call", func(t *testing.T) { testCodexHooks(t, ".*spawn_agent", "END-OF-THE-SPEC") })
	t.Run("at the subagent's start", func(t *testing.T) { testCodexHooks(t, "no-tool", "style.md: left out for lack of room") })
}

func testCodexHooks(t *testing.T, spawnTools, ofTheSpec string) {
	w, server := hookedProject(t, "codex", ".codex/hooks.json", spawnTools)
	w.Write(t, "repo/.codex/agents/convene-implement.toml", "name = \"convene-implement\"\ndescription = \"Implements a task.\"\ndeveloper_instructions = \"THE-AGENTS-OWN-TEXT\"\n")
	spawn := endpoint.Call("spawn_agent", `{"agent_type": "convene-implement", "message": "Build it."}`)
	spawn.Namespace = "multi_agent_v1"
	// Codex ends without waiting for its subagent, so the main agent stays until that has been heard from.
	server.Play(delegate(w, spawn, endpoint.Shell("for i in $(seq 90); do [ -e "+w.Path("heard")+" ] || sleep 0.1; done")))
	codex := "codex exec --trust --dangerously-bypass-hook-trust -m gpt-5.5 --sandbox danger-full-access"
	w.Must(t, "sh", "-c", "echo THE-USERS-WORDS | "+codex)
	requestWith(t, server, "Choose the lightest path", "Status: no_task")
	child := requestWith(t, server, "THE-AGENTS-OWN-TEXT", "THE-TASKS-BRIEF", ofTheSpec)
	if strings.Count(child.Body, "THE-TASKS-BRIEF") != 1 || child.Has("Choose the lightest path") || child.Has("workflow-state") {
		t.Error("the subagent was told its task twice, or told the main agent's workflow")
	}

	w.Must(t, "sh", "-c", "echo again | "+codex+" resume --last -")
	if resumed := requestWith(t, server, "Task: greeting (in_progress)"); strings.Count(resumed.Body, "Choose the lightest path") != 1 {
		t.Error("the start text was repeated on resume")
	}
}
