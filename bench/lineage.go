package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/bench/internal/drive"
	"github.com/replay-ledger/ledgerd/bench/internal/system"
	"github.com/replay-ledger/ledgerd/bench/internal/work"
)

const lateLabel = "untrusted-external"

type lineageCommand struct {
	Shapes []string `arg:"" optional:"" enum:"chain,children,one-id" help:"Any of ${enum}. The default is all."`
	Sizes  []count  `default:"10_000,100_000" help:"Records in each shape. Equal microseconds for each record show linear time."`
}

// shapes give the subject and the parent of the record numbered i, from 1 on. The root is 0.
var shapes = map[string]func(i uint64) (subject, parent uint64){
	"chain":    func(i uint64) (uint64, uint64) { return i, i - 1 },
	"children": func(i uint64) (uint64, uint64) { return i, 0 },
	"one-id":   func(uint64) (uint64, uint64) { return 1, 0 },
}

// family is one shape at one size, on a cluster of its own.
type family struct {
	*lab
	ledger *system.Ledger
	sender *work.Sender
	shape  string
	size   uint64
	ids    work.Names
}

func (c *lineageCommand) Run(ctx context.Context, l *lab) error {
	sender, err := work.NewUsualSender()
	if err != nil {
		return err
	}
	for _, shape := range orDefault(c.Shapes, []string{"chain", "children", "one-id"}) {
		for _, size := range c.Sizes {
			if err := l.withLedger(ctx, nodes(3), func(ledger *system.Ledger) error {
				return (&family{lab: l, ledger: ledger, sender: sender, shape: shape, size: uint64(size), ids: work.NewNames()}).run(ctx)
			}, sender.Policy()); err != nil {
				return fmt.Errorf("%s of %d: %w", shape, size, err)
			}
		}
	}
	return nil
}

func (f *family) run(ctx context.Context) error {
	for _, step := range []func(context.Context) error{f.write, f.flag, f.walk} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (f *family) subject(i uint64) *ledgerv1.Subject {
	return &ledgerv1.Subject{MessageId: f.ids.UUID(i)}
}

func (f *family) last() *ledgerv1.Subject {
	i, _ := shapes[f.shape](f.size)
	return f.subject(i)
}

// timed prints how long a step took for each record.
func (f *family) timed(name string, start time.Time, figures ...any) {
	took := time.Since(start).Seconds()
	f.Row(f.shape+": "+name, append([]any{"size", f.size, "seconds", took, "microsEach", took * 1e6 / float64(f.size)}, figures...)...)
}

// write sends one batch at a time, so that each parent is recorded before its child.
func (f *family) write(ctx context.Context) error {
	const batchCalls = 500
	calls := []*ledgerv1.RecordRequest{{Agent: f.sender.Recipient, Subject: f.subject(0), Labels: []string{"pii"}}}
	for i := uint64(1); i <= f.size; i++ {
		subject, parent := shapes[f.shape](i)
		calls = append(calls, &ledgerv1.RecordRequest{
			Agent: f.sender.Recipient, Subject: f.subject(subject), Parents: []*ledgerv1.Subject{f.subject(parent)}, Labels: []string{"pii"},
		})
	}
	start := time.Now()
	for batch := range slices.Chunk(calls, batchCalls) {
		answer, err := f.ledger.Admin.Ledger().RecordBatch(ctx, &ledgerv1.RecordBatchRequest{Calls: batch})
		if err != nil {
			return err
		}
		for _, result := range answer.Results {
			if result.Error != nil {
				return fmt.Errorf("%s: %s", result.Error.Code, result.Error.Message)
			}
		}
	}
	f.timed("write", start)
	return nil
}

// flag times a late flag on the root until it has spread, and other callers before and meanwhile.
func (f *family) flag(ctx context.Context) error {
	const leastWatch = time.Second
	unrelated := &ledgerv1.Subject{MessageId: "unrelated"}
	if _, err := f.ledger.Admin.Record(ctx, &ledgerv1.RecordRequest{Agent: f.sender.Recipient, Subject: unrelated}); err != nil {
		return err
	}
	if err := f.others(ctx, "before the flag", unrelated, func() error { return pause(ctx, leastWatch) }); err != nil {
		return err
	}
	return f.others(ctx, "during the flag", unrelated, func() error {
		start := time.Now()
		if _, err := f.ledger.Admin.Flag(ctx, &ledgerv1.FlagRequest{Subject: f.subject(0), Labels: []string{lateLabel}, Reason: "benchmark"}); err != nil {
			return err
		}
		if err := poll(ctx, func(ctx context.Context) (bool, error) {
			answer, err := f.ledger.Admin.Ledger().GetProvenance(ctx, &ledgerv1.GetProvenanceRequest{Subject: f.last(), PageSize: 1})
			return err == nil && !answer.Incomplete && slices.Contains(answer.Labels, lateLabel), err
		}); err != nil {
			return err
		}
		f.timed("late flag has spread", start)
		return pause(ctx, leastWatch-time.Since(start))
	})
}

// others watches two kinds of caller: Authorize never waits for labels to spread, and a Record
// with a parent may. They have a client of their own.
func (f *family) others(ctx context.Context, when string, parent *ledgerv1.Subject, event func() error) error {
	c, err := f.ledger.Dial()
	if err != nil {
		return err
	}
	defer c.Close()
	sender, ids := *f.sender, work.NewNames()
	sender.IDs = work.NewNames()
	var recording drive.Result
	authorizing, err := bystander(ctx, authorizing(&sender, sender.SignBare, c).Fresh(0), func() (err error) {
		recording, err = bystander(ctx, func(ctx context.Context, _ int, i uint64) error {
			_, err := c.Record(ctx, &ledgerv1.RecordRequest{
				Agent: sender.Recipient, Subject: &ledgerv1.Subject{MessageId: ids.UUID(i)}, Parents: []*ledgerv1.Subject{parent},
			})
			return err
		}, event)
		return err
	})
	if err != nil {
		return err
	}
	f.Run(f.shape+": others' Authorize "+when, authorizing, "size", f.size)
	f.Run(f.shape+": others' Record "+when, recording, "size", f.size)
	return nil
}

func (f *family) walk(ctx context.Context) error {
	for _, req := range []*ledgerv1.GetLineageRequest{
		{Direction: "impact", Subject: f.subject(0), PageSize: 10_000},
		{Direction: "sources", Subject: f.last(), PageSize: 10_000},
	} {
		start := time.Now()
		answer, err := f.ledger.Admin.Lineage(ctx, req)
		if err != nil {
			return err
		}
		if req.Direction == "impact" && !answer.Cut && uint64(len(answer.Edges)) != f.size {
			return fmt.Errorf("the root's impact has %d edges", len(answer.Edges))
		}
		f.timed("walk to "+req.Direction, start, "nodes", len(answer.Nodes), "edges", len(answer.Edges), "cut", answer.Cut)
	}
	start := time.Now()
	answer, err := f.ledger.Admin.Provenance(ctx, &ledgerv1.GetProvenanceRequest{Subject: f.last(), PageSize: 1000})
	if err != nil {
		return err
	}
	f.timed("provenance of the last", start, "records", len(answer.Records))
	return nil
}
