package dispatch

import (
	"context"
	"errors"

	"github.com/convene-dev/convene/internal/run"
)

func (s *supervisor) workIsolated(context.Context) (run.Envelope, error) {
	return run.Envelope{}, errors.New("--isolate is not available yet")
}
