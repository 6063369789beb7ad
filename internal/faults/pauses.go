package faults

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const pauseCallers = 16

// Pauses is what Go clients saw while nodes went down.
type Pauses struct {
	Calls int
	// LeaderKilled and RollingRestart have the longest call during each such event, in rising order.
	LeaderKilled, RollingRestart []time.Duration
}

// MeasurePauses kills the leader and restarts every node in turn, o.Faults times each, while callers
// authorize new envelopes. Any answer but a win is a violation. o.Binary may be ledgerd itself.
func MeasurePauses(ctx context.Context, o Options) (p Pauses, err error) {
	c, err := startCluster(ctx, o.Binary, o.Dir, o.Nodes, usualLog)
	if err != nil {
		return p, err
	}
	defer c.close()
	for range o.Faults {
		killed, err := c.longestCallDuring(ctx, &p.Calls, c.killLeader)
		if err != nil {
			return p, err
		}
		restarted, err := c.longestCallDuring(ctx, &p.Calls, c.restartEach)
		if err != nil {
			return p, err
		}
		p.LeaderKilled, p.RollingRestart = append(p.LeaderKilled, killed), append(p.RollingRestart, restarted)
	}
	slices.Sort(p.LeaderKilled)
	slices.Sort(p.RollingRestart)
	return p, nil
}

func (c *cluster) killLeader(ctx context.Context) error {
	head, err := leader(ctx, c.members())
	if err != nil {
		return err
	}
	head.Kill()
	if _, err := leader(ctx, without(c.members(), head)); err != nil {
		return err
	}
	return errors.Join(head.Start(), c.waitReady(ctx))
}

func (c *cluster) restartEach(ctx context.Context) error {
	for _, n := range c.members() {
		if err := errors.Join(n.Stop(ctx), n.Start(), n.WaitReady(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) longestCallDuring(ctx context.Context, calls *int, event func(context.Context) error) (longest time.Duration, err error) {
	var (
		mu               sync.Mutex
		failure          error
		started, callers sync.WaitGroup
	)
	calling, stop := context.WithCancel(ctx)
	started.Add(pauseCallers)
	for range pauseCallers {
		callers.Go(func() {
			begun := sync.OnceFunc(started.Done)
			defer begun()
			for ; sleep(calling, 5*time.Millisecond); begun() {
				t, start := c.newMessage(time.Minute), time.Now()
				v, err := c.spend(ctx, t)
				mu.Lock()
				if longest, *calls = max(longest, time.Since(start).Round(time.Millisecond)), *calls+1; err != nil || !v.won() {
					failure = violation("a Go client's new envelope got %+v, %v", v, err)
				}
				mu.Unlock()
			}
		})
	}
	started.Wait()
	err = event(ctx)
	stop()
	callers.Wait()
	return longest, errors.Join(failure, err)
}
