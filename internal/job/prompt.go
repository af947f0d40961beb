package job

import (
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"text/template"

	"mvdan.cc/sh/v3/syntax"

	"github.com/convene-dev/convene/internal/config"
	"github.com/convene-dev/convene/internal/record"
)

//go:embed prompts
var promptFiles embed.FS

var prompts = sync.OnceValue(func() *template.Template {
	functions := template.FuncMap{"fence": fence, "list": bulletList, "findings": findingList}
	return template.Must(template.New("").Funcs(functions).ParseFS(promptFiles, "prompts/*.md"))
})

// implementPrompt fills prompts/implement.md. A conversation that is resumed gets only what is new to it.
type implementPrompt struct {
	Introduce       bool
	Brief, Base     string
	Messages        []string
	Checks          []config.Check
	Reviewed        bool
	Files           []string
	CutShort, Empty bool
	Merged          bool
	Conflicts       []string
	Baseline        string
	Failures        string
	Findings        []record.Finding
	// Convene is how the agent's shell starts this program.
	Convene string
}

// reviewPrompt fills prompts/review.md. The patch covers Since..Head.
type reviewPrompt struct {
	Introduce, Again  bool
	Problem           string
	PlanID            string
	Base, Since, Head string
	Seat              int
	Focus             Focus
	Brief             string
	Messages, Replies []string
	Instructions      []instruction
	Checks            string
	Expectations      []string
	Findings          []record.Finding
	Restored, Files   []string
	Patch, PatchFile  string
	PatchLines        int
	Redacted          bool
	// SaveTo is set for a seat that a host runs.
	SaveTo string
}

type instruction struct{ Path, Text string }

// ownCommand is "convene", unless the user started a copy that is not on PATH.
func ownCommand() string {
	if _, err := exec.LookPath("convene"); err != nil {
		if self, err := os.Executable(); err == nil {
			if filepath.Base(self) == FleetProgram {
				self = filepath.Join(filepath.Dir(self), "convene")
			}
			if quoted, err := syntax.Quote(self, syntax.LangPOSIX); err == nil {
				return quoted
			}
		}
	}
	return "convene"
}

func render[T implementPrompt | reviewPrompt](name string, data T) (string, error) {
	var text strings.Builder
	err := prompts().ExecuteTemplate(&text, name, data)
	return strings.TrimSpace(text.String()) + "\n", err
}

// fence quotes text with more backticks than it holds in a row, so that nothing in it can close the quotation.
func fence(text string) string {
	longest, run := 2, 0
	for i := range len(text) {
		if run++; text[i] != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	marks := strings.Repeat("`", longest+1)
	return marks + "\n" + strings.TrimSuffix(text, "\n") + "\n" + marks
}

// maxListed is how many paths a prompt names.
const maxListed = 500

func bulletList(paths []string) string {
	var lines []string
	for _, path := range paths[:min(len(paths), maxListed)] {
		lines = append(lines, "- "+strings.ReplaceAll(path, "\n", `\n`))
	}
	if len(paths) > maxListed {
		lines = append(lines, fmt.Sprintf("- and %d more", len(paths)-maxListed))
	}
	return strings.Join(lines, "\n")
}

func findingList(findings []record.Finding) string {
	var lines []string
	for _, finding := range findings {
		lines = append(lines, "- "+finding.String())
		if finding.Detail != "" {
			lines = append(lines, "  "+strings.ReplaceAll(finding.Detail, "\n", "\n  "))
		}
	}
	return strings.Join(lines, "\n")
}
