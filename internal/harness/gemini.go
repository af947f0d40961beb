package harness

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Gemini's default and plan modes are not read-only: headless, the model can approve its own plan. Policies are.
const (
	geminiDenyAll = "[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 998\n"
	geminiRead    = geminiDenyAll + `[[rule]]
toolName = ["read_file", "read_many_files", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 999
`
	geminiWrite = `[[rule]]
toolName = "run_shell_command"
decision = "allow"
allowRedirection = true
priority = 0
[[rule]]
toolName = ["enter_plan_mode", "exit_plan_mode"]
decision = "deny"
priority = 999
`
)

// Gemini's exit codes. After a failed request it exits with the HTTP status modulo 256.
const (
	geminiExitNoLogin = 41
	geminiStatusWrap  = 256
)

func gemini() *Harness {
	return &Harness{
		Name: "gemini", Program: "gemini", TestedVersion: "0.72.0",
		MeteredKeys:     []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
		permissionFlags: []string{"--approval-mode", "--yolo", "-y", "--policy", "--admin-policy", "--allowed-tools"},
		noSession:       []string{"Error resuming session"},
		prepare:         prepareGemini,
		listModels:      &modelListing{[]string{"models", "--output-format", "json"}, parseGeminiModels},
	}
}

func prepareGemini(c *Call) decoder {
	req := c.req
	c.arg("-o", "stream-json")
	c.option("-m", req.Model.ID)
	c.option("--resume", req.Resume)
	for _, dir := range req.ReadDirs {
		c.arg("--include-directories", dir)
	}
	switch {
	case c.ownPermissions():
	case req.Access == Full:
		c.arg("--approval-mode", "yolo")
	case req.Access == Write:
		c.arg("--approval-mode", "auto_edit")
		addGeminiPolicy(c, geminiWrite)
	case req.Access == Read:
		addGeminiPolicy(c, geminiRead)
	default:
		addGeminiPolicy(c, geminiDenyAll)
	}
	configureGemini(c)
	c.arg(req.ExtraArgs...)
	return &geminiDecoder{c.transcript, c.stderr}
}

// addGeminiPolicy names the user's own policies too, since the flag replaces them.
func addGeminiPolicy(c *Call, policy string) {
	home := cmp.Or(c.getenv("GEMINI_CLI_HOME"), c.getenv("HOME"), c.getenv("USERPROFILE"))
	c.arg("--policy", c.file("policy.toml", policy), "--policy", filepath.Join(home, ".gemini", "policies"))
}

// configureGemini adds to a copy of the system settings, the only layer that a caller can choose and a project cannot override.
func configureGemini(c *Call) {
	const variable = "GEMINI_CLI_SYSTEM_SETTINGS_PATH"
	path := cmp.Or(c.getenv(variable), geminiSystemSettings())
	text, _ := os.ReadFile(path) // most machines have none
	system := settings{c, path, string(text)}
	system.set("general.maxAttempts", strconv.Itoa(maxRateLimitRetries)) // its retries are silent, and take four minutes
	if c.req.Sealed || c.req.Access == NoTools {
		// An untrusted folder's settings are not read. With the trust question off, that is not fatal.
		system.set("security.folderTrust.enabled", "false")
		c.setenv("GEMINI_CLI_TRUST_WORKSPACE", "false")
	} else {
		c.unsetenv("GEMINI_CLI_TRUST_WORKSPACE")
		c.arg("--skip-trust")
	}
	c.setenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
		cmp.Or(c.getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), filepath.Join(filepath.Dir(path), "system-defaults.json")))
	c.setenv(variable, c.file("settings.json", system.text))
}

func geminiSystemSettings() string {
	switch runtime.GOOS {
	case "darwin":
		return "/Library/Application Support/GeminiCli/settings.json"
	case "windows":
		return `C:\ProgramData\gemini-cli\settings.json`
	}
	return "/etc/gemini-cli/settings.json"
}

type geminiDecoder struct {
	*transcript
	stderr *stderrTail
}

func (d *geminiDecoder) decode(line gjson.Result) {
	switch kind := line.Get("type").Str; kind {
	case "init":
		d.working()
		d.session(line.Get("session_id").Str, line.Get("model").Str)
	case "message":
		if line.Get("role").Str == "assistant" {
			d.delta(EventMessage, line.Get("content").Str)
		}
	case "tool_use":
		d.callTool(line.Get("tool_id").Str, line.Get("tool_name").Str, line.Get("parameters").Raw)
	case "tool_result":
		d.toolResult(line.Get("tool_id").Str, line.Get("status").Str == "success", line.Get("output").Str)
	case "error":
		if line.Get("severity").Str == "error" {
			d.failWith(line.Get("message").Str)
		}
		d.other(kind, line)
	case "result":
		d.result(line)
	default:
		d.other(kind, line)
	}
}

func (d *geminiDecoder) failWith(message string) {
	kind := kindOfError(0, message)
	if strings.Contains(message, "empty response") {
		kind = Empty
	}
	d.fail(kind, message)
}

func (d *geminiDecoder) result(line gjson.Result) {
	if stats := line.Get("stats"); stats.IsObject() {
		input, cached := stats.Get("input_tokens").Int(), stats.Get("cached").Int()
		output := max(stats.Get("output_tokens").Int(), stats.Get("total_tokens").Int()-input) // thinking is only in the total
		d.addUsage(Usage{InputTokens: max(0, input-cached), OutputTokens: output, CacheReadTokens: cached})
	}
	if line.Get("status").Str == "success" {
		d.recovered()
	} else if message := line.Get("error.message").Str; message != "" || d.summary.ErrorKind == "" {
		d.failWith(message)
	}
	d.done()
}

func (d *geminiDecoder) finish(exitCode int) {
	if exitCode == geminiExitNoLogin {
		d.fail(Auth, d.stderr.String())
	} else if kind := kindOfStatus(int64(exitCode + geminiStatusWrap)); kind != Other && d.summary.ErrorKind != "" {
		d.fail(kind, d.summary.Error)
	}
}

func parseGeminiModels(output string) []ListedModel {
	var models []ListedModel
	for _, id := range stringsOf(gjson.Get(output, "#.id")) {
		models = append(models, ListedModel{ID: id})
	}
	return models
}
