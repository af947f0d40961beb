package check

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// language is a family of test runners.
type language string

const (
	golang     language = "go"
	python     language = "python"
	javascript language = "javascript"
	rust       language = "rust"
	jvm        language = "jvm"
)

// runner is the one test runner that a command starts directly. Its language is empty when there is no such runner.
type runner struct {
	language language
	command  string
	call     call
	// targets are the arguments that say which tests to run.
	targets []word
	// narrowable says that every argument is understood, so the targets can be replaced.
	narrowable bool
	// alone says that the command starts nothing else, and last that nothing comes after the runner.
	alone, last bool
}

func runnerOf(command string) runner {
	calls := parseScript(command, ".").calls
	found := runner{command: command}
	for i, c := range calls {
		r := recognize(c)
		if r.language == "" {
			continue
		} else if found.language != "" || !c.decides {
			return runner{command: command}
		}
		r.command, r.call, r.alone, r.last = command, c, len(calls) == 1, i == len(calls)-1
		found = r
	}
	return found
}

func recognize(c call) runner {
	const (
		pytestSwitches = "-q -qq -v -vv -x -s -l -ra -rA --quiet --verbose --strict-markers --disable-warnings --no-header"
		pytestValued   = "-k -m -n -p -c -o -W --tb --maxfail --rootdir --timeout"
	)
	switch program := c.program(); {
	case program == "go" && c.arg(1) == "test":
		r := withTargets(golang, c.words[2:], "-v -race -short -cover -json -failfast -trimpath -a -x -fullpath",
			"-run -skip -count -timeout -tags -p -parallel -cpu -shuffle -vet -mod -coverpkg -coverprofile -covermode -ldflags -gcflags")
		r.narrowable = r.narrowable && !slices.ContainsFunc(r.targets, func(w word) bool { return w.text[0] != '.' })
		return r
	case among(program, "pytest py.test"):
		return withTargets(python, c.words[1:], pytestSwitches, pytestValued)
	case strings.HasPrefix(program, "python") && c.arg(1) == "-m" && c.arg(2) == "pytest":
		return withTargets(python, c.words[3:], pytestSwitches, pytestValued)
	case program == "node" && slices.ContainsFunc(c.words, func(w word) bool { return w.text == "--test" }):
		return withTargets(javascript, c.words[1:], "--test", "--import --require --test-reporter")
	case among(program, "jest vitest"):
		r := withTargets(javascript, c.words[1:], "run --run --ci --silent --verbose --runInBand", "--config")
		r.narrowable = r.narrowable && len(r.targets) == 0
		return r
	case program == "cargo" && c.arg(1) == "test":
		r := withTargets(rust, c.words[2:], "-q --quiet --offline --locked --release --all-features --no-fail-fast", "--features")
		r.narrowable = r.narrowable && len(r.targets) == 0
		return r
	case among(program, "mvn mvnw"):
		r := withTargets(jvm, c.words[1:], "test -B -q -o -ntp --batch-mode --offline", "")
		r.narrowable = r.narrowable && len(r.targets) == 0 && !slices.ContainsFunc(c.words, func(w word) bool { return strings.HasPrefix(w.text, "-Dtest=") })
		return r
	}
	return runner{}
}

// withTargets sorts a runner's arguments into switches, flags that take a value, and targets.
func withTargets(language language, args []word, switches, valued string) runner {
	r := runner{language: language, narrowable: true}
	for i := 0; i < len(args); i++ {
		switch text := args[i].text; {
		case among(text, valued):
			i++
		case among(text, switches), strings.HasPrefix(text, "-") && strings.Contains(text, "=") && !strings.HasPrefix(text, "-C="):
		case text == "" || text[0] == '-' || path.IsAbs(text) || strings.ContainsAny(text, "*?[:"):
			r.narrowable = false
		default:
			r.targets = append(r.targets, args[i])
		}
	}
	return r
}

// withFlag puts a flag after the runner's subcommand.
func (r runner) withFlag(flag string) string {
	at := r.call.words[1].end
	return r.command[:at] + " " + flag + r.command[at:]
}

// withArgs is the command with its targets replaced.
func (r runner) withArgs(args []string) string {
	end := r.call.words[len(r.call.words)-1].end
	text := r.command[:end]
	for _, target := range slices.Backward(r.targets) {
		text = text[:target.start-1] + text[target.end:]
	}
	for _, arg := range args {
		text += " " + quote(arg)
	}
	return text + r.command[end:]
}

// onlyLints reports whether a command is known to run no tests.
func onlyLints(command string) bool {
	calls := parseScript(command, ".").calls
	return command == PreCommitHook || len(calls) > 0 && !slices.ContainsFunc(calls, func(c call) bool {
		verb := c.arg(1)
		if verb == "run" {
			verb = c.arg(2)
		}
		return !among(c.program(), "golangci-lint staticcheck gofmt ruff mypy flake8 black eslint prettier tsc shellcheck") &&
			(!among(c.program(), "go cargo make npm pnpm yarn bun") || !among(verb, "vet build clippy fmt lint format typecheck"))
	})
}

// maxTargets bounds a narrowed command line. Past it the whole check runs.
const maxTargets = 200

// narrow returns a command that runs only the given test files of a commit: "" when the check runs none of them,
// and the whole command when the runner cannot be told.
func narrow(command string, files fs.FS, tests []string) string {
	r := runnerOf(command)
	separator := []string(nil)
	if calls := parseScript(command, ".").calls; r.language == "" && len(calls) == 1 {
		r, separator = packageScriptRunner(command, calls[0], files)
	}
	if !r.narrowable {
		return command
	}
	var args []string
	for _, test := range tests {
		name, inside := strings.CutPrefix(test, r.call.dir+"/")
		if languageOf(test) != r.language {
			return command
		} else if !inside && r.call.dir != "." || !r.selects(name) {
			continue
		}
		arg, ok := r.argument(folder{files, r.call.dir}, name)
		if !ok {
			return command
		} else if arg != "" {
			args = append(args, arg)
		}
	}
	slices.Sort(args)
	switch args = slices.Compact(args); {
	case len(args) == 0 && r.alone:
		return ""
	case len(args) == 0 || len(args) > maxTargets:
		return command
	case r.language == jvm:
		args = []string{"-Dtest=" + strings.Join(args, ","), "-Dsurefire.failIfNoSpecifiedTests=false"}
	}
	return r.withArgs(append(separator, args...))
}

// packageScriptRunner sees through `npm test` to a script that is one runner with no targets of its own.
func packageScriptRunner(command string, c call, files fs.FS) (r runner, separator []string) {
	name := c.arg(len(c.words) - 1)
	if !among(c.program(), "npm pnpm yarn") || len(c.words) != 2 && (len(c.words) != 3 || c.arg(1) != "run") {
		return runner{}, nil
	}
	inner := runnerOf(folder{files, c.dir}.packageJSON().Scripts[name])
	if c.program() == "npm" {
		separator = []string{"--"}
	}
	narrowable := inner.language == javascript && inner.narrowable && inner.alone && len(inner.targets) == 0 && inner.call.dir == "."
	return runner{language: javascript, command: command, call: c, narrowable: narrowable, alone: true}, separator
}

// selects reports whether the runner's targets take in a file.
func (r runner) selects(name string) bool {
	if len(r.targets) == 0 {
		return r.language != golang || path.Dir(name) == "."
	}
	return slices.ContainsFunc(r.targets, func(w word) bool {
		target, recursive := strings.CutSuffix(w.text, "...")
		if target = path.Clean(target); r.language == golang && !recursive {
			return path.Dir(name) == target
		}
		return target == "." || name == target || strings.HasPrefix(name, target+"/") || recursive && strings.HasPrefix(name, target)
	})
}

// argument is what makes the runner run one test file: "" when there is nothing to run, and not ok when it cannot be said.
func (r runner) argument(here folder, name string) (argument string, ok bool) {
	if !here.has(name) && (r.language != golang || !(folder{here.files, path.Join(here.dir, path.Dir(name))}).matches("*_test.go")) {
		return "", true
	}
	switch r.language {
	case golang:
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if base := path.Base(dir); base[0] == '.' || base[0] == '_' || base == "testdata" || here.has(dir+"/go.mod") {
				return "", len(r.targets) == 1 && r.targets[0].text == "./..."
			}
		}
		return goPackage(path.Dir(name)), true
	case rust:
		return "--test=" + strings.TrimSuffix(path.Base(name), ".rs"), path.Dir(name) == "tests"
	case jvm:
		return strings.TrimSuffix(path.Base(name), path.Ext(name)), true
	}
	return notAFlag(name), true
}

func goPackage(dir string) string { return strings.TrimSuffix("./"+dir, "/.") }

// retryCommand runs again what failed in a run, or everything when the runner cannot be told.
func retryCommand(command string, run Run, here folder) string {
	r := runnerOf(command)
	if !r.narrowable || run.Partial || r.language != golang && r.language != python {
		return command
	}
	var args []string
	for _, name := range run.Tests.in(Failed) {
		arg := strings.TrimSuffix(groupOf(name), wholeGroup)
		if r.language == python {
			arg = pythonFile(folder{here.files, r.call.dir}, arg)
		}
		if arg == "" {
			return command
		}
		args = append(args, notAFlag(arg))
	}
	slices.Sort(args)
	if args = slices.Compact(args); len(args) == 0 || len(args) > maxTargets {
		return command
	}
	return r.withArgs(args)
}

// pythonFile finds the file behind a dotted JUnit class name.
func pythonFile(here folder, class string) string {
	for name := strings.ReplaceAll(class, ".", "/"); name != "." && name != "/"; name = path.Dir(name) {
		if here.has(name + ".py") {
			return name + ".py"
		}
	}
	return ""
}
