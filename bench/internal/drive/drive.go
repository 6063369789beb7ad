// Package drive is the load generator. It knows nothing of what it calls.
//
// The first error ends a run, so a failure is never counted as throughput.
package drive

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// Op makes the call numbered i. No number is given out twice in a run, and they start at 0.
type Op func(ctx context.Context, caller int, i uint64) error

// Result is what a run measured.
type Result struct {
	// Calls finished within Elapsed.
	Calls   uint64
	Elapsed time.Duration
	// Latency also holds the calls that were still waiting when the time was up.
	Latency *Histogram
	// Issued counts every call, those of the warm-up too.
	Issued uint64
}

// Rate is calls per second.
func (r Result) Rate() float64 { return float64(r.Calls) / r.Elapsed.Seconds() }

// Closed is a run in which each caller makes its next call as soon as the last is answered. It
// ends after Duration or Calls, whichever is set and comes first.
type Closed struct {
	Callers          int
	Warmup, Duration time.Duration
	Calls            uint64
}

// Run makes the calls.
func (c Closed) Run(ctx context.Context, op Op) (Result, error) {
	var next, issued, counted atomic.Uint64
	latency := new(Histogram)
	from := time.Now().Add(c.Warmup)
	err := together(ctx, c.Callers, func(ctx context.Context, caller int) error {
		for began := time.Since(from); ctx.Err() == nil; {
			i := next.Add(1) - 1
			if c.Calls > 0 && i >= c.Calls {
				break
			}
			issued.Add(1)
			if err := op(ctx, caller, i); err != nil {
				return err
			}
			ended := time.Since(from)
			if ended >= 0 {
				latency.Add(ended - began)
			}
			if c.Duration > 0 && ended > c.Duration {
				break
			}
			if ended >= 0 {
				counted.Add(1)
			}
			began = ended
		}
		return nil
	})
	elapsed := time.Since(from)
	if c.Duration > 0 {
		elapsed = min(elapsed, c.Duration)
	}
	if err == nil && latency.Count() == 0 {
		err = errors.New("the run ended within its warm-up")
	}
	return Result{Calls: counted.Load(), Elapsed: elapsed, Latency: latency, Issued: issued.Load()}, err
}

// Open is a run in which calls are due at a fixed rate, however slow the answers. Latency counts
// from when a call was due, so a stall is charged to every call that it held up.
type Open struct {
	// Rate is in calls per second.
	Rate float64
	// Duration bounds the run. So does Until, if it is set and gets closed.
	Duration time.Duration
	Until    <-chan struct{}
	// Callers bounds the calls in flight. The rest wait, on the clock.
	Callers int
	// Report, if set, is given the calls of each period of Every.
	Report func(at time.Duration, period Result) error
	Every  time.Duration
}

// Run makes the calls.
func (o Open) Run(ctx context.Context, op Op) (Result, error) {
	start, all := time.Now(), new(Histogram)
	due := func(i uint64) time.Duration { return time.Duration(float64(i) / o.Rate * float64(time.Second)) }
	var period atomic.Pointer[Histogram]
	period.Store(new(Histogram))
	calls, scheduled := make(chan uint64, o.Callers), make(chan struct{})

	schedule := func(ctx context.Context) {
		defer close(scheduled)
		defer close(calls)
		for i := uint64(0); due(i) < o.Duration; i++ {
			time.Sleep(due(i) - time.Since(start))
			select {
			case calls <- i:
			case <-ctx.Done():
				return
			}
			select {
			case <-o.Until:
				return
			default:
			}
		}
	}
	report := func() error {
		ticks := time.Tick(o.Every)
		for last := time.Duration(0); ; {
			select {
			case <-scheduled:
				return nil
			case <-ticks:
			}
			at, latency := time.Since(start), period.Swap(new(Histogram))
			if err := o.Report(at, Result{Calls: latency.Count(), Elapsed: at - last, Latency: latency}); err != nil {
				return err
			}
			last = at
		}
	}
	err := together(ctx, o.Callers+2, func(ctx context.Context, caller int) error {
		switch caller {
		case o.Callers:
			schedule(ctx)
			return nil
		case o.Callers + 1:
			return report()
		}
		for i := range calls {
			if err := op(ctx, caller, i); err != nil {
				return err
			}
			late := time.Since(start) - due(i)
			all.Add(late)
			period.Load().Add(late)
		}
		return nil
	})
	return Result{Calls: all.Count(), Elapsed: time.Since(start), Latency: all, Issued: all.Count()}, err
}

// together runs n goroutines, and returns the first error once all have ended.
func together(ctx context.Context, n int, run func(ctx context.Context, index int) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var group sync.WaitGroup
	for index := range n {
		group.Go(func() {
			// A context of its own, so that callers do not contend for the lock of a shared one.
			own, release := context.WithCancel(ctx)
			defer release()
			if err := run(own, index); err != nil {
				cancel(err)
			}
		})
	}
	group.Wait()
	return context.Cause(ctx)
}
