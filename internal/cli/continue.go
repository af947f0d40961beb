package cli

import (
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convene-dev/convene/internal/workflow"
)

func continueCommand(a *app) *cobra.Command {
	var platform string
	command := projectCommand(a, "continue [TASK]", "Print the next step of this conversation's task", 0, math.MaxInt, func(c projectCall) error {
		key := c.caller()
		step, err := workflow.Continue(c.ctx, c.project, key, strings.Join(c.args, " "), workflow.CallerPlatform(c.project, key, platform))
		return c.show(step, err)
	})
	command.Flags().StringVar(&platform, "platform", "", "the host to word the step for (default: this conversation's)")
	return command
}
