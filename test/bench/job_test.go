package bench_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/convene-dev/convene/internal/testkit"
)

// BenchmarkJob is a whole job with instant agents, one check and one seat, on a warm pool.
// Its floor W is `git worktree add` and `remove` on the same repository.
func BenchmarkJob(b *testing.B) {
	for _, files := range []int{3, 20_000} {
		b.Run(fmt.Sprint(files, "_files"), func(b *testing.B) {
			w := testkit.New(b, programs)
			for i := range files {
				w.Write(b, fmt.Sprintf("repo/part%d/dir%d/file%d.txt", i/1000, i/50, i), strings.Repeat(fmt.Sprintln("a line of file", i), 20))
			}
			// As in a repository that has been there for a while: its index is newer than its files.
			time.Sleep(time.Second)
			w.Must(b, "sh", "-c", "git init -q && git add -A && git -c gc.auto=0 commit -qm start && git repack -adq")
			w.Write(b, "agents/implement.sh", "echo $STANDIN_CALL >>part0/dir0/file0.txt; echo Done.")
			job := func() { w.Must(b, "convene", "run", "add a line", "--check", "true", "--reviewers", "1") }
			job()
			beside(b, "W", func() {
				w.Must(b, "git", "worktree", "add", "-q", "--detach", w.Path("floor"))
				w.Must(b, "git", "worktree", "remove", w.Path("floor"))
			}, job)
		})
	}
}
