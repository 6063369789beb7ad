package main

import (
	"context"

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
