package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	"github.com/convene-dev/convene/internal/demo"
)

// demoPause lets a person at a terminal see each step.
const demoPause = 700 * time.Millisecond

func demoCommand(a *app) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "demo",
		Short: "Watch a whole job on a sample repository, with a scripted agent; no account needed",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return runDemo(cmd.Context(), a, asJSON) },
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print the job as JSON")

	var pause time.Duration
	agent := &cobra.Command{
		Use: "agent", Hidden: true, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return demo.ServeAgent(a.stdin, a.stdout, os.Getenv("CONVENE_ROLE"), pause)
		},
	}
	agent.Flags().DurationVar(&pause, "pause", 0, "time to spend on each turn")
	command.AddCommand(agent)
	return command
}

func runDemo(ctx context.Context, a *app, asJSON bool) error {
	var pause time.Duration
	if isTerminal(a.stderr) && !asJSON {
		pause = demoPause
	}
	stage, err := demo.NewStage(ctx, pause)
	if err != nil {
		return err
	}
	a.notef("Demo: a real job on a sample repository. The two agents follow a script, so no model is called.\n\n")
	if asJSON {
		err = printDemoJSON(ctx, a, stage)
	} else {
		job := stage.Job(ctx)
		job.Stdout, job.Stderr = a.stdout, a.stderr
		err = job.Run()
		a.printf("\nNo model was called: the agents were scripted. The checkouts, checks, review loop and landing were real.\n"+
			"Look around:  cd %q && CONVENE_HOME=%q convene job show\n"+
			"In your own repository:  convene run \"fix the flaky parser test\"\n", stage.Repo, stage.Home)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exitStatus(max(exit.ExitCode(), exitUsage))
	}
	return err
}

// printDemoJSON prints the job's own JSON, with where it was staged.
func printDemoJSON(ctx context.Context, a *app, stage *demo.Stage) error {
	job := stage.Job(ctx, "--json")
	job.Stderr = a.stderr
	output, runErr := job.Output()
	var report map[string]json.RawMessage
	if err := json.Unmarshal(output, &report); err != nil {
		return errors.Join(runErr, err)
	}
	report["demo"], _ = json.Marshal(struct {
		*demo.Stage
		ModelCalled bool `json:"model_called"`
	}{Stage: stage})
	return errors.Join(runErr, a.printJSON(report))
}
