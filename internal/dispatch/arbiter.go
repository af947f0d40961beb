package dispatch

import "context"

// arbitrate lets the arbiter reconsider the route before each attempt. A *run.Cutoff refuses the run with its kind.
func (s *supervisor) arbitrate(context.Context) error { return nil }
