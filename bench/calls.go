package main

import (
	"context"
	"errors"
	"time"

	"github.com/replay-ledger/ledgerd/bench/internal/drive"
	"github.com/replay-ledger/ledgerd/bench/internal/system"
	"github.com/replay-ledger/ledgerd/bench/internal/work"
	"github.com/replay-ledger/ledgerd/client"
)

// source returns the message numbered i, from a pool or signed on the spot.
type source func(i uint64) ([]byte, error)

// authorizing sends a sender's messages to the ledger. Callers are dealt out to the clients in turn.
func authorizing(sender *work.Sender, messages source, clients ...*client.Client) drive.Spend {
	return func(ctx context.Context, caller int, i uint64) (bool, error) {
		message, err := messages(i)
		if err == nil {
			_, err = clients[caller%len(clients)].Authorize(ctx, sender.Request(message))
		}
		return system.Won(err)
	}
}

// dialAll opens n clients, and returns a function that closes them.
func dialAll(n int, dial func() (*client.Client, error)) (clients []*client.Client, closeAll func(), err error) {
	closeAll = func() {
		for _, c := range clients {
			c.Close()
		}
	}
	for range n {
		c, err := dial()
		if err != nil {
			return nil, nil, err // a client holds nothing until it is used
		}
		clients = append(clients, c)
	}
	return clients, closeAll, nil
}

// consuming spends a new series of keys, with the expiries that the function gives.
func consuming(recipient string, expiry func(i uint64) time.Time, clients ...*client.Client) drive.Spend {
	keys := work.NewNames()
	return func(ctx context.Context, caller int, i uint64) (bool, error) {
		return system.Won(clients[caller%len(clients)].Consume(ctx, client.Key{Recipient: recipient, Key: keys.Key(i), ExpiresAt: expiry(i)}))
	}
}

func after(lifetime time.Duration) func(uint64) time.Time {
	return func(uint64) time.Time { return time.Now().Add(lifetime) }
}

// consumingLongLived spends keys that outlast the run.
func consumingLongLived(c *client.Client) drive.Spend {
	return consuming(system.KeysRecipient, after(work.Lifetime), c)
}

// fill spends n keys from the number first on, with enough callers to keep every batch full.
func fill(ctx context.Context, spend drive.Spend, first, n uint64) (drive.Result, error) {
	return drive.Closed{Callers: 2048, Calls: n}.Run(ctx, spend.Fresh(first))
}

// bystander runs a light open loop for as long as event takes, to show what the event costs others.
func bystander(ctx context.Context, op drive.Op, event func() error) (drive.Result, error) {
	over := make(chan struct{})
	var eventErr error
	go func() {
		defer close(over)
		eventErr = event()
	}()
	result, err := drive.Open{Rate: 500, Duration: time.Hour, Until: over, Callers: 256}.Run(ctx, op)
	<-over
	return result, errors.Join(eventErr, err)
}
