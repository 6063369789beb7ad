package main

import (
	"context"
	"fmt"
	"time"

	"github.com/replay-ledger/ledgerd/bench/internal/drive"
	"github.com/replay-ledger/ledgerd/bench/internal/system"
	"github.com/replay-ledger/ledgerd/bench/internal/work"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

// profiles times each kind of envelope.
func (t tour) profiles(ctx context.Context) error {
	return t.withLedger(ctx, nodes(3), func(ledger *system.Ledger) error {
		for _, kind := range []struct {
			profile   envelope.Profile
			algorithm envelope.Algorithm
		}{{envelope.JWS, envelope.Ed25519}, {envelope.JWS, envelope.ES256}, {envelope.AgentGuild, envelope.Ed25519}} {
			sender, err := work.NewSender(kind.profile, kind.algorithm)
			if err != nil {
				return err
			}
			if err := system.Apply(ctx, ledger.Admin, sender.Policy()); err != nil {
				return err
			}
			pool := &work.Pool{Sign: sender.Sign}
			if err := t.rates(ctx, fmt.Sprintf("%s, %s", kind.profile, kind.algorithm), pool, authorizing(sender, pool.Message, ledger.Admin)); err != nil {
				return err
			}
		}
		return t.rates(ctx, "external", nil, consumingLongLived(ledger.Admin))
	})
}

// sizes times a lone caller's messages of prose, and of small JSON objects, which are harder to
// canonicalize.
func (t tour) sizes(ctx context.Context) error {
	const bytesPerRun, fewestCalls, mostCalls = 32 << 20, 5, 300
	return t.withSender(ctx, nodes(3), func(ledger *system.Ledger, usual *work.Sender) error {
		for _, content := range []string{"prose", "objects"} {
			for _, size := range t.Sizes {
				sender := *usual
				sender.IDs, sender.Bytes, sender.Structured = work.NewNames(), int(size), content == "objects"
				pool, calls := &work.Pool{Sign: sender.Sign}, uint64(min(max(bytesPerRun/size, fewestCalls), mostCalls))
				if err := pool.Grow(ctx, calls); err != nil {
					return err
				}
				result, err := drive.Closed{Callers: 1, Calls: calls}.Run(ctx, authorizing(&sender, pool.Message, ledger.Admin).Fresh(0))
				if err != nil {
					return err
				}
				t.Printer.Run("message of "+content, result, "bytes", size, "mbPerSec", result.Rate()*float64(size)/megabyte)
			}
		}
		return nil
	})
}

// floods times refusals, and what they cost an honest caller who has a client of their own.
func (t tour) floods(ctx context.Context) error {
	const distinct = 1024
	return t.withSender(ctx, nodes(3), func(ledger *system.Ledger, sender *work.Sender) error {
		forger, err := sender.Forger()
		if err != nil {
			return err
		}
		spent, forged := &work.Pool{Sign: sender.Sign}, &work.Pool{Sign: forger.Sign}
		for _, pool := range []*work.Pool{spent, forged} {
			if err := pool.Grow(ctx, distinct); err != nil {
				return err
			}
		}
		if _, err := fill(ctx, authorizing(sender, spent.Message, ledger.Admin), 0, distinct); err != nil {
			return err
		}
		if err := t.honestly(ctx, ledger, *sender, "no flood", func() error { return pause(ctx, t.Duration.Duration) }); err != nil {
			return err
		}
		for _, flood := range []struct {
			reason envelope.Reason
			pool   *work.Pool
		}{{envelope.Replayed, spent}, {envelope.BadSignature, forged}} {
			name, callers := "flood of "+string(flood.reason), t.Callers[len(t.Callers)-1]
			send := func(ctx context.Context, _ int, i uint64) error {
				message, err := flood.pool.Message(i % distinct)
				if err != nil {
					return err
				}
				if _, err := ledger.Admin.Authorize(ctx, sender.Request(message)); !system.Refused(err, flood.reason) {
					return fmt.Errorf("a message should have been refused as %s, but its error was %w", flood.reason, err)
				}
				return nil
			}
			if err := t.honestly(ctx, ledger, *sender, name, func() error {
				result, err := t.Duration.loop(callers).Run(ctx, send)
				if err == nil {
					t.Printer.Run(name, result, "callers", callers)
				}
				return err
			}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t tour) honestly(ctx context.Context, ledger *system.Ledger, sender work.Sender, name string, event func() error) error {
	c, err := ledger.Dial()
	if err != nil {
		return err
	}
	defer c.Close()
	sender.IDs = work.NewNames()
	result, err := bystander(ctx, authorizing(&sender, sender.Sign, c).Fresh(0), event)
	if err == nil {
		t.Printer.Run("honest caller, "+name, result)
	}
	return err
}

// receivers spreads calls over many receivers, first under one issuer and then with one each.
func (t tour) receivers(ctx context.Context) error {
	for _, issuers := range []count{1, t.Receivers} {
		senders, err := manySenders(t.Receivers, issuers)
		if err != nil {
			return err
		}
		var all policy.File
		for i, sender := range senders {
			own := sender.Policy()
			if all.Receivers = append(all.Receivers, own.Receivers...); i < int(issuers) {
				all.Issuers = append(all.Issuers, own.Issuers...)
			}
		}
		name := fmt.Sprintf("receivers %d, issuers %d", t.Receivers, issuers)
		if err := t.withLedger(ctx, nodes(3), func(ledger *system.Ledger) error {
			start := time.Now()
			if err := system.Apply(ctx, ledger.Admin, all); err != nil {
				return err
			}
			t.Row(name+": policy apply", "seconds", time.Since(start).Seconds())
			pool := &work.Pool{Sign: func(i uint64) ([]byte, error) { return senders[i%uint64(len(senders))].Sign(i) }}
			return t.rates(ctx, name, pool, inTurn(senders, pool, ledger.Admin))
		}); err != nil {
			return err
		}
	}
	return nil
}

func manySenders(n, issuers count) (senders []*work.Sender, err error) {
	senders = make([]*work.Sender, n)
	for i := range n {
		if i < issuers {
			if senders[i], err = work.NewUsualSender(); err != nil {
				return nil, err
			}
		} else {
			senders[i] = new(*senders[i%issuers])
		}
		senders[i].Recipient = fmt.Sprintf("https://receiver-%06d.example/a2a", i)
	}
	return senders, nil
}

func inTurn(senders []*work.Sender, pool *work.Pool, c *client.Client) drive.Spend {
	var spends []drive.Spend
	for _, sender := range senders {
		spends = append(spends, authorizing(sender, pool.Message, c))
	}
	return func(ctx context.Context, caller int, i uint64) (bool, error) {
		return spends[i%uint64(len(spends))](ctx, caller, i)
	}
}
