//go:build real

package real_test

import (
	"testing"

	"github.com/convene-dev/convene/internal/testkit"
)

func TestTwoHundredKillsLoseNothingAndPayOnce(t *testing.T) {
	t.Parallel()
	testkit.KillJobs(t, programs, 200)
}
