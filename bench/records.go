package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/bench/internal/report"
	"github.com/replay-ledger/ledgerd/bench/internal/system"
	"github.com/replay-ledger/ledgerd/bench/internal/work"
)

// reserveBytes is the free disk at which a fill stops, well before the nodes would refuse calls.
const reserveBytes = 3e9

type recordsCommand struct {
	Records  count  `default:"10_000_000" help:"How many records to fill to."`
	Baseline count  `default:"100_000" help:"The size at which lookups are first timed."`
	FillFor  span   `help:"Stop filling after about this long, and measure at the size reached."`
	Nodes    count  `default:"3" help:"One node fills faster, and needs a third of the disk."`
	Duration span   `default:"3s" help:"The timed part of each measurement."`
	Rounds   count  `default:"3" help:"Measurements of each rate, of which the median is taken."`
	Profiles string `type:"path" placeholder:"DIR" help:"Save CPU profiles of the leader, a follower and the generator, from an extra run when empty and when full."`
}

// filling is one run of the command.
type filling struct {
	*recordsCommand
	*lab
	// sender signs the usual messages, on which the rate is measured; filler signs the rest.
	sender, filler *work.Sender
	pool           *work.Pool
	filled         uint64
	// stepRates are those of the fill, in order.
	stepRates []float64
}

func (c *recordsCommand) Run(ctx context.Context, l *lab) error {
	sender, err := work.NewUsualSender()
	if err != nil {
		return err
	}
	filler := *sender
	filler.IDs = work.NewNames()
	f := &filling{recordsCommand: c, lab: l, sender: sender, filler: &filler, pool: &work.Pool{Sign: sender.Sign}}
	var emptyRate float64
	if err := l.withLedger(ctx, nodes(c.Nodes), func(ledger *system.Ledger) (err error) {
		emptyRate, err = f.rate(ctx, ledger, "empty")
		return err
	}, sender.Policy()); err != nil {
		return err
	}
	l.Row("rate when empty", "opsPerSec", emptyRate, "nodes", c.Nodes)
	return l.withLedger(ctx, nodes(c.Nodes), func(ledger *system.Ledger) error { return f.run(ctx, ledger, emptyRate) }, sender.Policy())
}

func (f *filling) run(ctx context.Context, ledger *system.Ledger, emptyRate float64) error {
	if err := f.fillTo(ctx, ledger, uint64(min(f.Baseline, f.Records))); err != nil {
		return err
	}
	small, err := f.lookups(ctx, ledger)
	if err != nil {
		return err
	}
	if err := f.fillTo(ctx, ledger, uint64(f.Records)); err != nil {
		return err
	}
	// Short runs can fall between compactions, which the fill cannot.
	fifth := max(len(f.stepRates)/5, 1)
	first, last := harmonicMean(f.stepRates[:fifth]), harmonicMean(f.stepRates[len(f.stepRates)-fifth:])
	f.Row("the fill's last fifth", "opsPerSec", last, "ofFirstFifth", last/first, "target", report.Met(last >= 0.8*first))
	// The rate comes straight after the fill, before storage has had a rest.
	fullRate, err := f.rate(ctx, ledger, "full")
	if err != nil {
		return err
	}
	f.Row("rate when full", "records", f.filled, "opsPerSec", fullRate, "ofEmpty", fullRate/emptyRate, "target", report.Met(fullRate >= 0.8*emptyRate))
	large, err := f.lookups(ctx, ledger)
	if err != nil {
		return err
	}
	f.Row("lookup's p50, full over baseline", "ratio", large/small, "target", report.Met(large < 2*small))
	usage, err := footprint(ctx, f.lab, ledger, "full")
	if err != nil {
		return err
	}
	disk, err := system.DiskBytes(ledger.First.Dir)
	if err != nil {
		return err
	}
	f.Row("whole data folder for each record", "records", usage.Records, "diskBytes", disk/usage.Records, "target", report.Met(disk/usage.Records <= 1000))
	return restart(ctx, f.lab, ledger, usage.LiveKeys)
}

func (f *filling) rate(ctx context.Context, ledger *system.Ledger, name string) (float64, error) {
	s, spend := &series{pool: f.pool}, authorizing(f.sender, f.pool.Message, ledger.Admin)
	rate, err := s.medianRate(ctx, f.Rounds, f.Duration.loop(512), spend)
	if err == nil && f.Profiles != "" {
		s.profile(ctx, ledger, filepath.Join(f.Profiles, "records-"+name))
		_, err = s.measure(ctx, f.Duration.loop(512), spend)
	}
	return rate, err
}

// fillTo authorizes messages until there are that many, or time or disk runs short.
func (f *filling) fillTo(ctx context.Context, ledger *system.Ledger, total uint64) error {
	const step = 250_000
	spend := authorizing(f.filler, f.filler.SignBare, ledger.Admin)
	for start := time.Now(); f.filled < total; {
		result, err := fill(ctx, spend, f.filled, min(step, total-f.filled))
		if err != nil {
			return err
		}
		f.filled, f.stepRates = f.filled+result.Issued, append(f.stepRates, result.Rate())
		usage, err := ledger.Usage(ctx, ledger.First)
		if err != nil {
			return err
		}
		f.Printer.Run("filling", result, "records", f.filled, "residentMB", usage.ResidentBytes/megabyte, "freeDiskMB", usage.FreeDiskBytes/megabyte)
		if f.filled < total && (usage.FreeDiskBytes < reserveBytes || f.FillFor.Duration > 0 && time.Since(start) > f.FillFor.Duration) {
			f.Notef("stopped filling at %d of %d records, for lack of time or disk", f.filled, total)
			break
		}
	}
	return nil
}

// harmonicMean is the rate over steps of equal work.
func harmonicMean(rates []float64) float64 {
	var seconds float64
	for _, rate := range rates {
		seconds += 1 / rate
	}
	return float64(len(rates)) / seconds
}

// lookups times GetProvenance for ids from all over the log, and returns a lone caller's p50.
func (f *filling) lookups(ctx context.Context, ledger *system.Ledger) (p50Ms float64, err error) {
	for _, callers := range []count{64, 1} {
		result, err := span{f.Duration.Duration / 2}.loop(callers).Run(ctx, func(ctx context.Context, _ int, _ uint64) error {
			id := f.filler.IDs.UUID(rand.N(f.filled))
			answer, err := ledger.Admin.Provenance(ctx, &ledgerv1.GetProvenanceRequest{Subject: &ledgerv1.Subject{MessageId: id}})
			if err == nil && len(answer.Records) != 1 {
				err = fmt.Errorf("the message %s has %d records, not 1", id, len(answer.Records))
			}
			return err
		})
		if err != nil {
			return 0, err
		}
		f.Printer.Run("lookup by messageId", result, "records", f.filled, "callers", callers)
		p50Ms = report.Ms(result.Latency.Quantile(0.5))
	}
	return p50Ms, nil
}
