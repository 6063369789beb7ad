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

type soakCommand struct {
	Workload string `default:"consume" enum:"consume,authorize" help:"For authorize, each message is signed within its call, at the peak too."`
	Duration span   `default:"10m" help:"How long to hold the rate."`
	Lifetime span   `default:"15s" help:"How long each key lives. It is compacted a minute after that."`
	Every    span   `default:"15s" help:"How often to print a row."`
	PeakFor  span   `default:"5s" help:"How long to measure the peak, with 512 callers."`
	Rate     count  `help:"Calls per second, instead of half of the peak."`
}

// soak is one run of the command.
type soak struct {
	*soakCommand
	*lab
	ledger *system.Ledger

	// resident has the largest node's memory at the end of each period.
	resident []float64
	// trimmed counts the periods in which the leader took a snapshot and cut its Raft log.
	trimmed       int
	firstLogIndex uint64
}

func (c *soakCommand) Run(ctx context.Context, l *lab) error {
	sender, err := work.NewUsualSender()
	if err != nil {
		return err
	}
	sender.Lifetime = c.Lifetime.Duration
	return l.withLedger(ctx, nodes(3), func(ledger *system.Ledger) error {
		spend := consuming(system.KeysRecipient, after(c.Lifetime.Duration), ledger.Admin)
		if c.Workload == report.Authorize {
			spend = authorizing(sender, sender.Sign, ledger.Admin)
		}
		return (&soak{soakCommand: c, lab: l, ledger: ledger}).run(ctx, spend)
	}, sender.Policy())
}

func (s *soak) run(ctx context.Context, spend drive.Spend) error {
	rate, first := float64(s.Rate), uint64(0)
	if rate == 0 {
		peak, err := s.PeakFor.loop(512).Run(ctx, spend.Fresh(0))
		if err != nil {
			return err
		}
		s.Printer.Run("peak", peak)
		rate, first = peak.Rate()/2, peak.Issued
	}
	before, err := s.ledger.Usage(ctx, s.ledger.First)
	if err != nil {
		return err
	}
	result, err := drive.Open{
		Rate: rate, Duration: s.Duration.Duration, Callers: 4096, Every: s.Every.Duration,
		Report: func(at time.Duration, period drive.Result) error { return s.sample(ctx, at, period) },
	}.Run(ctx, spend.Fresh(first))
	if err != nil {
		return err
	}
	end, err := s.ledger.Usage(ctx, s.ledger.First)
	if err != nil {
		return err
	}
	tail, median := result.Latency.Quantile(0.999), result.Latency.Quantile(0.5)
	s.Printer.Run("soak", result, "keysCompacted", float64(first+result.Issued)-end.LiveKeys, "periodsWithSnapshot", s.trimmed,
		"elections", end.Term-before.Term, "target", report.Met(tail < 50*time.Millisecond || tail < 5*median))
	if third := len(s.resident) / 3; third > 0 {
		// The first third is left out: memory rises until the first keys are compacted.
		middle, last := slices.Max(s.resident[third:2*third]), slices.Max(s.resident[2*third:])
		s.Row("largest resident memory", "middleThirdMB", middle, "lastThirdMB", last, "ratio", last/middle)
	}
	return nil
}

func (s *soak) sample(ctx context.Context, at time.Duration, period drive.Result) error {
	figures, largest := []any{"atSeconds", at.Seconds()}, 0.0
	var usage system.Usage
	for i, n := range s.ledger.Nodes {
		var err error
		if usage, err = s.ledger.Usage(ctx, n); err != nil {
			return err
		}
		figures, largest = append(figures, fmt.Sprintf("node%dResidentMB", i+1), usage.ResidentBytes/megabyte), max(largest, usage.ResidentBytes)
	}
	s.resident = append(s.resident, largest/megabyte)
	status, err := s.ledger.Admin.Admin().GetStatus(ctx, &ledgerv1.GetStatusRequest{})
	if err != nil {
		return err
	}
	for _, n := range status.Nodes {
		if n.Leader && n.FirstLogIndex > max(s.firstLogIndex, 1) {
			s.trimmed, s.firstLogIndex = s.trimmed+1, n.FirstLogIndex
		}
	}
	s.Printer.Run("period", period, append(figures, "liveKeys", usage.LiveKeys)...)
	return nil
}
