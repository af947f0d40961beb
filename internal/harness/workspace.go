package harness

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// emptyWorkspace seals a CLI that has no switch for a project's settings. If Dir holds any of the named files, it
// returns an empty directory for the CLI to treat as the project, and tells the agent where the repository is.
func (c *Call) emptyWorkspace(settingsFiles ...string) string {
	present := func(name string) bool {
		_, err := os.Lstat(filepath.Join(c.req.Dir, name))
		return err == nil
	}
	if !c.req.sealed() {
		return ""
	}
	// A conversation stays where it began, because that is where its CLI looks for it.
	workspace := &c.summary.Conversation.Workspace
	if *workspace == "" && !slices.ContainsFunc(settingsFiles, present) {
		return ""
	}
	*workspace = cmp.Or(*workspace, c.scratchPath("workspace"))
	c.err = errors.Join(c.err, os.MkdirAll(*workspace, 0o700))
	if c.req.Access != NoTools {
		c.prompt += "\n\nThe repository is at " + c.req.Dir + ", not in your working directory. Use absolute paths.\n"
	}
	return *workspace
}
