package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// ErrViolation marks a broken promise, as against a failure of the harness.
var ErrViolation = errors.New("violation")

func violation(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrViolation, fmt.Sprintf(format, args...))
}

// Options describes a run.
type Options struct {
	// Binary is a build of NodeProgram, and Dir an empty folder for the nodes and their logs.
	Binary, Dir string
	// Nodes is 3 or 5. The run begins with so many, and moves between the two.
	Nodes int
	// Seed fixes the faults and the shape of the calls. Timing still varies.
	Seed uint64
	// The run lasts until it has reached all three of Duration, Faults and Calls.
	Duration      time.Duration
	Faults, Calls int
	// EpisodesPerSecond throttles the load. An episode is about four calls.
	EpisodesPerSecond int
	// Logf is told of each fault.
	Logf func(format string, args ...any)
}

// Report counts what a run did.
type Report struct {
	Duration time.Duration
	// Calls counts only those that were answered.
	Faults, Calls  int
	FaultsByKind   map[string]int
	CallsByOutcome map[string]int
	// Records is how many records that callers were told of were found in the final log.
	Records int
	// Installs counts the snapshots that nodes installed.
	Installs int
	// Compacted is set if keys were dropped.
	Compacted bool
}

func (r Report) String() string {
	return fmt.Sprintf("%s, %d faults, %d calls answered, %d records verified, %d snapshots installed, compacted: %t\nfaults: %v\ncalls: %v",
		r.Duration.Round(time.Second), r.Faults, r.Calls, r.Records, r.Installs, r.Compacted, r.FaultsByKind, r.CallsByOutcome)
}

// Run puts a new cluster under load and faults, and stops at the first violation.
func Run(ctx context.Context, o Options) (Report, error) {
	random := rand.New(rand.NewPCG(o.Seed, 0))
	retain := func() int64 { return []int64{tinyLog(), 1 << 20, 8 << 20}[random.IntN(3)] }
	c, err := startCluster(ctx, o.Binary, o.Dir, o.Nodes, retain)
	if err != nil {
		return Report{}, err
	}
	defer c.close()
	report := Report{FaultsByKind: map[string]int{}}
	err = c.underLoad(ctx, o, &report, func(ctx context.Context, l *load) error {
		m := &nemesis{cluster: c, load: l, random: random, counts: report.FaultsByKind, logf: func(format string, args ...any) {
			report.Faults++
			o.Logf("%7.1fs, %d calls: %s", time.Since(l.start).Seconds(), report.Calls, fmt.Sprintf(format, args...))
		}}
		for time.Since(l.start) < o.Duration || report.Faults < o.Faults || report.Calls < o.Calls {
			if err := errors.Join(m.round(ctx), ctx.Err()); err != nil {
				return err
			}
			report.Calls, _ = l.tally()
		}
		return nil
	})
	return report, err
}

// underLoad runs harm while checked calls flow. Once harm has left the cluster healthy, it checks that
// no answer was lost and that all nodes agree.
func (c *cluster) underLoad(ctx context.Context, o Options, report *Report, harm func(context.Context, *load) error) error {
	file, err := os.Create(filepath.Join(o.Dir, "receipts"))
	if err != nil {
		return err
	}
	defer file.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	l := &load{cluster: c, receipts: &receipts{file: file}, start: time.Now(), fail: fail, counts: map[string]int{}}
	stop := make(chan struct{})
	go func() {
		defer close(stop)
		if err := harm(ctx, l); err != nil {
			fail(err)
		}
	}()
	l.run(ctx, stop, o.Seed, o.EpisodesPerSecond)
	report.Duration = time.Since(l.start)
	l.replayKept(ctx, o.Seed)
	report.Calls, report.CallsByOutcome = l.tally()
	for _, n := range c.places {
		report.Installs += strings.Count(n.Log(), "installed a snapshot")
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	status, err := c.converge(ctx)
	if err != nil {
		return err
	}
	for _, r := range status.Receivers {
		report.Compacted = report.Compacted || r.Floor != nil
	}
	report.Records, err = l.receipts.verify(ctx, c)
	return err
}
