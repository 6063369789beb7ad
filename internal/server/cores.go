package server

import (
	"context"
	"time"
)

// coreWait is how long envelopes wait to be verified before the node calls itself overloaded.
const coreWait = time.Second

func (s *Server) tryCore() bool {
	select {
	case s.cores <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s *Server) takeCore(ctx context.Context) error {
	if s.tryCore() {
		return nil
	}
	timeout := time.NewTimer(coreWait)
	defer timeout.Stop()
	select {
	case s.cores <- struct{}{}:
		return nil
	case <-timeout.C:
		return overloaded()
	case <-ctx.Done():
		return ctx.Err()
	}
}
