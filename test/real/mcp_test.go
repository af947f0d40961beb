//go:build real

package real_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/convene-dev/convene/internal/testkit"
	"github.com/convene-dev/convene/internal/testkit/endpoint"
)

const (
	hostPrompt = "THE-USERS-WORDS"
	forkPrompt = "TO-THE-FORK"
	// The scratch home is in /tmp, which the sandbox would otherwise leave writable.
	codexSandbox = "-s workspace-write -c sandbox_workspace_write.exclude_slash_tmp=true"
)

// mcpHost is a real CLI that finds convene through the entry that `convene init` wrote.
type mcpHost struct {
	name string
	// command has flags only for the approvals that a user gives once, by hand.
	command string
	tool    func(name, arguments string) endpoint.Reply
}

var mcpHosts = []mcpHost{
	{"claude", "claude -p --allowedTools mcp__convene Bash", func(name, arguments string) endpoint.Reply {
		return endpoint.Call("mcp__convene__"+name, arguments)
	}},
	{"codex", `codex exec -m gpt-5.5 --trust ` + codexSandbox, func(name, arguments string) endpoint.Reply {
		call := endpoint.Call(name, arguments)
		call.Namespace = "mcp__convene"
		return call
	}},
}

// forEachMCPHost gives a world in which the host's own CLI is the only harness.
func forEachMCPHost(t *testing.T, test func(*testing.T, mcpHost, *testkit.World, *endpoint.Server)) {
	t.Parallel()
	for _, host := range mcpHosts {
		t.Run(host.name, func(t *testing.T) {
			t.Parallel()
			w, server := hostWorld(t, host.name)
			w.Must(t, "sh", "-c", `for name in claude codex; do [ $name = $0 ] || rm $WORK/bin/$name; done`, host.name)
			if host.name == "codex" {
				// With nobody to ask, Codex cancels a call that is not read-only.
				w.Must(t, "sed", "-i.old", `/^tool_timeout_sec/{p;s/.*/default_tools_approval_mode = "approve"/;}`, ".codex/config.toml")
				// The key has to be one that the entry passes on.
				w.Must(t, "sed", "-i.old", "s/SCRIPTED_API_KEY/OPENAI_API_KEY/", w.Path("home/.codex/config.toml"))
				w.Env = append(w.Env, "OPENAI_API_KEY=dummy")
			}
			test(t, host, w, server)
		})
	}
}

// converse has the host's model take one step after each result, and returns those results. Other agents play others.
func (h mcpHost) converse(t *testing.T, w *testkit.World, server *endpoint.Server, others endpoint.Script, steps ...func(last string) endpoint.Reply) []string {
	t.Helper()
	ofHost := func(r endpoint.Request) bool { return r.Has(hostPrompt) && !strings.Contains(r.Prompt, forkPrompt) }
	server.Play(func(r endpoint.Request) endpoint.Reply {
		switch done := len(r.Results); {
		case !ofHost(r):
			return others(r)
		case done < len(steps):
			return steps[done](strings.Join(r.Results[max(done-1, 0):], ""))
		}
		return endpoint.Say("finished")
	})
	w.Must(t, "sh", "-c", "echo "+hostPrompt+" | "+h.command)
	var results []string
	for _, r := range server.Requests() {
		if ofHost(r) && len(r.Results) >= len(results) {
			results = r.Results
		}
	}
	if len(results) != len(steps) {
		t.Fatalf("the host's model saw %q", results)
	}
	return results
}

func always(reply endpoint.Reply) func(string) endpoint.Reply {
	return func(string) endpoint.Reply { return reply }
}

func TestHostsStartAndAwaitAJobThroughMCP(t *testing.T) {
	forEachMCPHost(t, func(t *testing.T, host mcpHost, w *testkit.World, server *endpoint.Server) {
		team := func(r endpoint.Request) endpoint.Reply {
			if r.Has("accepted_test_changes") {
				return endpoint.Say(`{"verdict": "approve", "summary": "Fine.", "findings": [], "accepted_test_changes": []}`)
			}
			return endpoint.Steps(endpoint.Shell("echo hello > greeting"), endpoint.Say("Written."))(r)
		}
		results := host.converse(t, w, server, team,
			always(endpoint.Shell("convene task select paint-the-shed; touch $HOME/outside")),
			always(host.tool("continue", `{}`)),
			always(host.tool("run", `{"brief": "Write a greeting.", "checks": ["grep hello greeting"], "land": true}`)),
			func(started string) endpoint.Reply {
				return host.tool("wait", fmt.Sprintf(`{"id": %q}`, regexp.MustCompile(`\b[0-9a-f]{8}\b`).FindString(started)))
			},
		)
		if sandboxed := w.Run(t, "test", "-e", w.Path("home/outside")).Code != 0; sandboxed != (host.name == "codex") {
			t.Errorf("sandboxed is %v: %s", sandboxed, results[0])
		}
		if !strings.Contains(results[1], "Task: ") {
			t.Errorf("continue did not know the conversation: %q", results[:2])
		}
		if !strings.Contains(results[3], "verified") || !strings.Contains(results[3], "passed: grep hello greeting") {
			t.Fatalf("the host's model saw %q", results[2:])
		}
		w.Must(t, "grep", "hello", "greeting")
	})
}

func TestARunStartedThroughMCPOutlivesItsHost(t *testing.T) {
	forEachMCPHost(t, func(t *testing.T, host mcpHost, w *testkit.World, server *endpoint.Server) {
		hostLeft := make(chan struct{})
		patient := func(endpoint.Request) endpoint.Reply {
			select {
			case <-hostLeft:
			case <-t.Context().Done():
			}
			return endpoint.Say("Still here.")
		}
		results := host.converse(t, w, server, patient, always(host.tool("exec", `{"prompt": "Look around.", "role": "explore"}`)))
		close(hostLeft)
		if envelope := w.Run(t, "convene", "result", "--timeout", "2m").Stdout; gjson.Get(envelope, "result").Str != "Still here." {
			t.Errorf("after %q: %s", results, envelope)
		}
	})
}

func TestAHostForksItselfThroughMCP(t *testing.T) {
	forEachMCPHost(t, func(t *testing.T, host mcpHost, w *testkit.World, server *endpoint.Server) {
		fork := func(r endpoint.Request) endpoint.Reply {
			return endpoint.Say(fmt.Sprint("remembers: ", r.Has(hostPrompt)))
		}
		results := host.converse(t, w, server, fork, always(host.tool("exec", `{"prompt": "`+forkPrompt+`", "fork": "self", "access": "read", "wait": "2m"}`)))
		if !strings.Contains(results[0], "remembers: true") {
			t.Error(results[0])
		}
	})
}

func TestOtherHostsOfferTheToolsThroughMCP(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"gemini", "opencode", "copilot"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, server := hostWorld(t, name)
			chat(t, w, name)
			if !server.Last().Has("Only outcome=verified means done") {
				t.Errorf("the model was offered %q", server.Last().Tools)
			}
		})
	}
}
