package journey_test

import (
	"testing"

	"github.com/convene-dev/convene/internal/testkit"
)

func TestKilledJobsLoseNothingAndPayOnce(t *testing.T) {
	t.Parallel()
	testkit.KillJobs(t, programs, 8)
}
