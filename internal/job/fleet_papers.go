package job

import (
	"encoding/json"
	"strings"

	"github.com/convene-dev/convene/internal/harness"
)

// Travels reports whether a paper means anything on another machine.
func Travels(paper string) bool { return !strings.HasPrefix(paper, "tree-") }

// PaperNames lists the papers that the job's further steps and its report may read.
func (s *State) PaperNames() []string {
	names := []string{SpecPaper}
	for number := 1; number <= s.Messages; number++ {
		names = append(names, MessagePaper(number))
	}
	for _, step := range s.Steps {
		if step.Done {
			names = append(names, step.Key)
		}
	}
	return names
}

// AccountOf is the paper of a step that has nothing to say but its problem, if it has one.
func AccountOf(problem string) []byte {
	body, _ := json.Marshal(account{Summary: problem, Problem: problem})
	return body
}

// Problem is what the account with that name says went wrong.
func (d *Dossier) Problem(name string) string { return d.account(name).Problem }

// JoinResults makes one result of a review whose seats were each performed as a step of their own.
func JoinResults(parts []Result) (whole Result) {
	if len(parts) == 1 {
		return parts[0]
	}
	for _, part := range parts {
		if len(part.Replies) == 0 {
			part.Replies = []Reply{{Error: harness.Stopped}}
		}
		whole.Broke, whole.Replies = whole.Broke || part.Broke, append(whole.Replies, part.Replies...)
	}
	return whole
}

// JoinAccounts does the same for their papers.
func JoinAccounts(parts [][]byte) ([]byte, error) {
	if len(parts) == 1 {
		return parts[0], nil
	}
	var whole account
	for _, body := range parts {
		var part account
		if err := json.Unmarshal(body, &part); err != nil {
			return nil, err
		}
		whole.Summary, whole.Problem = strings.TrimSpace(whole.Summary+"\n"+part.Summary), strings.TrimSpace(whole.Problem+"\n"+part.Problem)
		whole.Notes, whole.Runs = append(whole.Notes, part.Notes...), append(whole.Runs, part.Runs...)
	}
	return json.Marshal(whole)
}
