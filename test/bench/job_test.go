package bench_test

import (
	"fmt"
	"testing"

	"github.com/convene-dev/convene/internal/testkit"
)

// BenchmarkJob is a whole job with instant agents, one check and one seat, on a warm pool.
// Its floor W is `git worktree add` and `remove` on the same repository.
func BenchmarkJob(b *testing.B) {
	for _, files := range []int{3, 20_000} {
		b.Run(fmt.Sprint(files, "_files"), func(b *testing.B) {
			w := testkit.New(b, programs)
			commitFiles(b, w, files)
			w.Write(b, "agents/implement.sh", "echo $STANDIN_CALL >>part0/dir0/file0.txt; echo Done.")
			job := func() { w.Must(b, "convene", "run", "add a line", "--check", "true", "--reviewers", "1") }
			job()
			beside(b, "W", func() { worktree(b, w) }, job)
		})
	}
}
