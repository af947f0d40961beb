package job

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/convene-dev/convene/internal/git"
)

// findRepo opens the job's repository. If that is gone and dir's holds the job's commits, it has moved there.
func (h *Held) findRepo(ctx context.Context, dir string) (err error) {
	spec := h.Spec
	if _, err := os.Stat(filepath.Join(spec.Repo, ".git")); err == nil {
		h.repo, err = h.manager.openRepo(ctx, spec.Repo)
		return err
	}
	if h.repo, err = h.manager.openRepo(ctx, dir); err == nil {
		_, err = h.repo.Resolve(ctx, spec.Ref())
	}
	if err != nil {
		return fmt.Errorf("the repository of job %s is no longer at %s; run this command from where it is now", spec.ID, spec.Repo)
	}
	for _, path := range []*string{&spec.ProjectFolder, &spec.Repo} {
		if relative, err := filepath.Rel(spec.Repo, *path); err == nil && filepath.IsLocal(relative) {
			*path = filepath.Join(h.repo.Root, relative)
		}
	}
	if err := putPaper(h.Papers, specPaper, spec); err != nil {
		return err
	}
	return h.save()
}

// followMove claims the jobs whose branches are in repo while their own repository is gone. It reports whether it found any.
func (m *Manager) followMove(ctx context.Context, repo *git.Repo) (found bool) {
	branches, _ := repo.Run(ctx, "for-each-ref", "--sort=committerdate", "--format=%(refname:lstrip=3)", "refs/heads/convene/")
	for id := range strings.FieldsSeq(branches) {
		if job, err := m.Get(ctx, id); err == nil {
			if held, err := m.Hold(ctx, job.ID, repo.Root); err == nil {
				held.Release()
				found = true
			}
		}
	}
	return found
}
