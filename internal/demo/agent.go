package demo

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// agent is the scripted implementer or reviewer. It speaks the Agent Client Protocol, as a user's own agent would.
type agent struct {
	out     io.Writer
	session string
}

// ServeAgent plays the role on in and out until in ends. It spends pause on each turn, so that a person can follow.
func ServeAgent(in io.Reader, out io.Writer, role string, pause time.Duration) error {
	a := agent{out: out, session: "demo-" + rand.Text()}
	for requests := json.NewDecoder(in); ; {
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct{ SessionID string }
		}
		err := requests.Decode(&request)
		if errors.Is(err, io.EOF) {
			return nil
		}
		a.session = cmp.Or(request.Params.SessionID, a.session)
		result := `{}`
		switch request.Method {
		case "initialize":
			result = `{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}`
		case "session/new":
			result = fmt.Sprintf(`{"sessionId":%q}`, a.session)
		case "session/prompt":
			result, err = `{"stopReason":"end_turn","usage":{"inputTokens":0,"outputTokens":0,"totalTokens":0}}`, a.takeTurn(role, pause)
		}
		if err != nil {
			return err
		}
		if request.ID != nil {
			fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", request.ID, result)
		}
	}
}

func (a agent) takeTurn(role string, pause time.Duration) error {
	if _, err := os.Stat(source); err != nil {
		return errors.New("the scripted agent works only on the sample repository; run `convene demo`")
	}
	kind, work := "read", review
	if role == "implement" {
		kind, work = "edit", implement
	}
	a.update(`"tool_call","toolCallId":"1","status":"in_progress","kind":%q,"title":%q,"rawInput":{"path":%[2]q}`, kind, source)
	time.Sleep(pause)
	answer, err := work()
	if err != nil {
		return err
	}
	text, _ := json.Marshal(answer)
	a.update(`"tool_call_update","toolCallId":"1","status":"completed"`)
	a.update(`"usage_update","used":0,"size":0,"cost":{"amount":0,"currency":"USD"}`)
	a.update(`"agent_message_chunk","content":{"type":"text","text":%s}`, text)
	return nil
}

func (a agent) update(format string, args ...any) {
	fmt.Fprintf(a.out, `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":%q,"update":{"sessionUpdate":%s}}}`+"\n",
		a.session, fmt.Sprintf(format, args...))
}
