package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/bench/internal/drive"
	"github.com/replay-ledger/ledgerd/bench/internal/report"
	"github.com/replay-ledger/ledgerd/bench/internal/system"
	"github.com/replay-ledger/ledgerd/bench/internal/work"
)

const (
	// compactionLag is how long the ledger keeps a key past its expiry.
	compactionLag     = time.Minute
	expiringRecipient = "https://expiring.example/a2a"
)

type keysCommand struct {
	Parts    []string `arg:"" optional:"" enum:"live,expiry" help:"Any of ${enum}. The default is both."`
	Live     count    `default:"10_000_000" help:"How many live keys to hold."`
	Duration span     `default:"2s" help:"The timed part of each measurement of the rate."`
	Rounds   count    `default:"3" help:"Measurements of each rate, of which the median is taken."`

	Expiring  count `default:"1_000_000" help:"How many keys expire in one second."`
	ExpiresIn span  `default:"20s" help:"When that second comes. The keys must all be written by then."`
	Settle    span  `default:"10s" help:"How long memory and disk get to come back."`
}

func (c *keysCommand) Run(ctx context.Context, l *lab) error {
	parts := orDefault(c.Parts, []string{"live", "expiry"})
	if slices.Contains(parts, "live") {
		if err := l.withLedger(ctx, nodes(3), func(ledger *system.Ledger) error { return c.live(ctx, l, ledger) }); err != nil {
			return err
		}
	}
	if !slices.Contains(parts, "expiry") {
		return nil
	}
	return l.withLedger(ctx, nodes(3), func(ledger *system.Ledger) error { return c.expiry(ctx, l, ledger) }, work.External(expiringRecipient))
}

func (c *keysCommand) live(ctx context.Context, l *lab, ledger *system.Ledger) error {
	empty, err := footprint(ctx, l, ledger, "empty")
	if err != nil {
		return err
	}
	s, spend := new(series), consumingLongLived(ledger.Admin)
	emptyRate, err := s.medianRate(ctx, c.Rounds, c.Duration.loop(512), spend)
	if err != nil {
		return err
	}
	l.Row("rate when empty", "opsPerSec", emptyRate, "keysAfter", s.next)
	for total := uint64(c.Live); s.next < total; {
		result, err := fill(ctx, spend, s.next, min(total/5+1, total-s.next))
		if err != nil {
			return err
		}
		s.next += result.Issued
		l.Run("filling", result, "keys", s.next)
	}
	full, err := footprint(ctx, l, ledger, "full")
	if err != nil {
		return err
	}
	heap := (full.HeapBytes - empty.HeapBytes) / full.LiveKeys
	l.Row("memory for each key", "heapBytes", heap, "residentBytes", (full.ResidentBytes-empty.ResidentBytes)/full.LiveKeys, "target", report.Met(heap <= 100))
	if err := restart(ctx, l, ledger, full.LiveKeys); err != nil {
		return err
	}
	fullRate, err := s.medianRate(ctx, c.Rounds, c.Duration.loop(512), spend)
	if err != nil {
		return err
	}
	l.Row("rate when full", "opsPerSec", fullRate, "ofEmpty", fullRate/emptyRate, "target", report.Met(fullRate >= 0.8*emptyRate))
	return s.checkOnce(ctx, spend, 0)
}

// restart kills a node, and times it until it is ready and holds all its keys again.
func restart(ctx context.Context, l *lab, ledger *system.Ledger, keys float64) error {
	node := ledger.Nodes[len(ledger.Nodes)-1]
	node.Kill()
	start := time.Now()
	if err := node.Start(); err != nil {
		return err
	}
	if err := node.WaitReady(ctx); err != nil {
		return err
	}
	if err := poll(ctx, func(ctx context.Context) (bool, error) {
		usage, err := ledger.Usage(ctx, node)
		return usage.LiveKeys >= keys, err
	}); err != nil {
		return err
	}
	took := time.Since(start)
	l.Row("restart after kill -9", "liveKeys", keys, "seconds", took.Seconds(), "target", report.Met(took < 10*time.Second))
	return nil
}

// footprint prints what the leader holds, just after a garbage collection.
func footprint(ctx context.Context, l *lab, ledger *system.Ledger, name string) (system.Usage, error) {
	usage, err := ledger.LiveUsage(ctx, ledger.First)
	if err != nil {
		return usage, err
	}
	disk, err := system.DiskBytes(ledger.First.Dir)
	if err != nil {
		return usage, err
	}
	l.Row(name, "liveKeys", usage.LiveKeys, "heapMB", usage.HeapBytes/megabyte, "residentMB", usage.ResidentBytes/megabyte,
		"diskMB", disk/megabyte, "raftLogMB", usage.RaftLogBytes/megabyte)
	return usage, nil
}

func (c *keysCommand) expiry(ctx context.Context, l *lab, ledger *system.Ledger) error {
	const calm = 3 * time.Second
	if _, err := footprint(ctx, l, ledger, "before the keys"); err != nil {
		return err
	}
	second := time.Now().Add(c.ExpiresIn.Duration)
	spend := consuming(expiringRecipient, func(i uint64) time.Time {
		return second.Add(time.Duration(i) * time.Second / time.Duration(c.Expiring))
	}, ledger.Admin)
	if _, err := fill(ctx, spend, 0, uint64(c.Expiring)); err != nil {
		return fmt.Errorf("writing the keys within --expires-in: %w", err)
	}
	if _, err := footprint(ctx, l, ledger, "with the keys"); err != nil {
		return err
	}
	due := second.Add(compactionLag)
	l.Notef("waiting %s for compaction", time.Until(due).Round(time.Second))
	if err := pause(ctx, time.Until(due)-calm); err != nil {
		return err
	}
	others := func(event func() error) (drive.Result, error) {
		return bystander(ctx, consumingLongLived(ledger.Admin).Fresh(0), event)
	}
	before, err := others(func() error { return pause(ctx, time.Until(due)) })
	if err != nil {
		return err
	}
	l.Run("other callers before compaction", before)
	during, err := others(func() error { return poll(ctx, compacted(ledger)) })
	if err != nil {
		return err
	}
	l.Run("other callers during compaction", during, "seconds", during.Elapsed.Seconds())
	if err := pause(ctx, c.Settle.Duration); err != nil {
		return err
	}
	_, err = footprint(ctx, l, ledger, "after compaction")
	return err
}

func compacted(ledger *system.Ledger) func(context.Context) (bool, error) {
	return func(ctx context.Context) (bool, error) {
		status, err := ledger.Admin.Admin().GetStatus(ctx, &ledgerv1.GetStatusRequest{})
		return err == nil && !slices.ContainsFunc(status.Receivers, func(r *ledgerv1.ReceiverStatus) bool {
			return r.Recipient == expiringRecipient && r.LiveKeys > 0
		}), err
	}
}
