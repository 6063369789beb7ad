package faults

import (
	"context"
	"sync"
	"time"

	"github.com/replay-ledger/ledgerd/internal/faults/inject"
)

// worldClock is the time on which issuers and all healthy nodes agree.
type worldClock struct {
	mu    sync.Mutex
	ahead time.Duration
	// peak is the latest time shown before the last step.
	peak time.Time
}

func (w *worldClock) offset() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ahead
}

func (w *worldClock) now() time.Time { return time.Now().Add(w.offset()).Round(0) }

// latest is the latest time that the clock has ever shown.
func (w *worldClock) latest() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.latestLocked()
}

func (w *worldClock) latestLocked() time.Time {
	if now := time.Now().Add(w.ahead).Round(0); now.After(w.peak) {
		return now
	}
	return w.peak
}

// stepClocks moves the world's clock and every node's.
func (c *cluster) stepClocks(ctx context.Context, step time.Duration) error {
	c.clock.mu.Lock()
	c.clock.peak, c.clock.ahead = c.clock.latestLocked(), c.clock.ahead+step
	c.clock.mu.Unlock()
	return setAll(ctx, c.places, func(s *inject.Settings) { s.ClockOffset += step })
}
