//go:build real

package real_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/convene-dev/convene/internal/testkit"
	"github.com/convene-dev/convene/internal/testkit/endpoint"
)

// Every CLI implements once and reviews once. Each pair speaks two different APIs, by which the endpoint tells them apart.
func TestRealCLIsTakeAJobThroughAFailedCheckAndAFindingToLanded(t *testing.T) {
	t.Parallel()
	apis := map[string]endpoint.API{"claude": endpoint.Messages, "codex": endpoint.Responses, "gemini": endpoint.Gemini,
		"opencode": endpoint.Chat, "copilot": endpoint.Chat, "pi": endpoint.Chat}
	for _, pair := range [][2]string{
		{"claude", "codex"}, {"codex", "claude"}, {"gemini", "opencode"}, {"copilot", "gemini"},
		{"pi", "acp-gemini"}, {"acp-gemini", "copilot"}, {"opencode", "claude"}, {"codex", "pi"},
	} {
		implementer, reviewer := clisNamed(pair[0])[0], clisNamed(pair[1])[0]
		t.Run(pair[0]+" with "+pair[1], func(t *testing.T) {
			t.Parallel()
			w := testkit.New(t, programs)
			w.Write(t, "home/.convene/config.yaml", "harnesses:\n  acp-gemini: {acp: "+clisNamed("acp-gemini")[0].acp+"}\n")
			w.Write(t, "repo/greeting.txt", "nothing yet\n")
			w.Commit(t)
			server := w.UseReal(t, implementer.program, reviewer.program)
			implements := func(r endpoint.Request) bool { return r.API == apis[implementer.program] }
			server.Play(func(r endpoint.Request) endpoint.Reply {
				if implements(r) {
					draft := []string{"goodbye", "hello wrold", "hello world"}[min(r.Turn, 2)]
					return endpoint.Steps(endpoint.Shell("echo "+draft+" > greeting.txt"), endpoint.Say("Wrote a greeting."))(r)
				}
				if strings.Contains(r.Prompt, "+hello world") {
					return endpoint.Say(`{"verdict":"approve","findings":[]}`)
				}
				return endpoint.Say(`{"verdict":"request_changes","findings":[{"severity":"warning","file":"greeting.txt","line":1,` +
					`"title":"The second word is misspelt","detail":"Two letters are swapped."}]}`)
			})

			job := gjson.Parse(w.Must(t, "convene", "run", "Greet the world", "--json", "--land", "--timeout", "10m",
				"--check", "if grep -q goodbye greeting.txt; then echo FAIL: a farewell | tr f F; exit 1; fi",
				"--model", implementer.model().String(), "--reviewer", reviewer.model().String()))
			const want = `["verified",true,[false,true,true],[false,true,true],["request_changes","approve"]]`
			if got := job.Get(`[outcome,landed,rounds.#.checks.0.ok,rounds.#.implementer.resumed,rounds.#.reviews.0.verdict]`).Raw; got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			if landed := w.Must(t, "git", "show", "main:greeting.txt"); landed != "hello world" {
				t.Errorf("main has %q", landed)
			}

			// Turn counts the answers in a request's own history, so the fixes were asked of the conversation that made the faults.
			log := server.Requests()
			for turn, news := range []string{"Greet the world", "a Farewell", "The second word is misspelt"} {
				if !slices.ContainsFunc(log, func(r endpoint.Request) bool {
					return implements(r) && r.Turn == turn && strings.Contains(r.Prompt, news) && r.Has("Greet the world")
				}) {
					t.Errorf("turn %d of the implementer's conversation was not told %q", turn, news)
				}
			}
			if last := server.Last(); reviewer.harness == "codex" && (last.Turn != 1 || !gjson.Get(last.Body, `text.format.schema.required.#(=="findings")`).Exists()) {
				t.Errorf("the resumed review had no strict schema: %s", gjson.Get(last.Body, "text"))
			}
			if slices.ContainsFunc(log, func(r endpoint.Request) bool { return !implements(r) && r.Has("echo goodbye") }) {
				t.Error("the reviewer saw the implementer's conversation")
			}
		})
	}
}
