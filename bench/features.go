package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/replay-ledger/ledgerd/bench/internal/drive"
	"github.com/replay-ledger/ledgerd/bench/internal/system"
	"github.com/replay-ledger/ledgerd/bench/internal/work"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

type featuresCommand struct {
	Parts []string `arg:"" optional:"" enum:"profiles,sizes,floods,receivers,topology,bulk,cli,typescript,agent" help:"Any of ${enum}. The default is all."`

	Duration  span    `default:"1s" help:"The timed part of each run."`
	Callers   []count `default:"1,512" help:"Concurrent callers. Floods use the last number."`
	Sizes     []count `default:"1200,16_384,262_144,1_048_576,8_388_608" help:"For sizes: bytes in a message."`
	Receivers count   `default:"1000" help:"For receivers: how many."`
	RoundTrip span    `default:"2ms" help:"For topology: the time added to a round trip between nodes."`
	Records   []count `default:"10_000,200_000" help:"For bulk: records in the log. cli uses the last number."`
	Events    count   `default:"1000" help:"For agent: events in a stream."`
}

// tour is one run of the command.
type tour struct {
	*featuresCommand
	*lab
}

func (c *featuresCommand) Run(ctx context.Context, l *lab) (failures error) {
	t := tour{c, l}
	parts := map[string]func(context.Context) error{
		"profiles": t.profiles, "sizes": t.sizes, "floods": t.floods, "receivers": t.receivers,
		"topology": t.topology, "bulk": t.bulk, "cli": t.cli, "typescript": t.typescript, "agent": t.agent,
	}
	for _, name := range orDefault(c.Parts, slices.Sorted(maps.Keys(parts))) {
		err := parts[name](ctx)
		if _, missing := errors.AsType[*system.MissingError](err); missing {
			l.Notef("%s skipped: %v", name, err)
		} else if err != nil {
			// The parts share nothing, so the others are still worth running.
			l.Notef("%s failed", name)
			failures = errors.Join(failures, fmt.Errorf("%s: %w", name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return failures
}

// withSender calls use with a new cluster that trusts a new sender of the usual kind.
func (t tour) withSender(ctx context.Context, opts localcluster.Options, use func(*system.Ledger, *work.Sender) error) error {
	sender, err := work.NewUsualSender()
	if err != nil {
		return err
	}
	return t.withLedger(ctx, opts, func(ledger *system.Ledger) error { return use(ledger, sender) }, sender.Policy())
}

// rates prints a row for each number of callers. The pool is nil for keys.
func (t tour) rates(ctx context.Context, name string, pool *work.Pool, spend drive.Spend) error {
	s := &series{pool: pool}
	for _, callers := range t.Callers {
		result, err := s.measure(ctx, t.Duration.loop(callers), spend)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		t.Printer.Run(name, result, "callers", callers)
	}
	return nil
}
