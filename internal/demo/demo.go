// Package demo is what "ledgerd demo" runs: a real three-node cluster, driven through the public
// API. It prints only what the ledger answered, and fails if an answer is not the expected one.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

type demo struct {
	out     io.Writer
	dir     string
	cluster *localcluster.Cluster
	signer  *envelope.Signer
	// agents holds a client for each recipient, with a token that covers it alone.
	agents       map[string]*client.Client
	auditor      *client.Client
	auditorToken string
}

// Run plays the demo with nodes of the given ledgerd binary. With serve, the cluster then runs until
// ctx ends. It leaves no process and no file behind.
func Run(ctx context.Context, out io.Writer, binary string, serve bool) (err error) {
	d := &demo{out: out}
	if d.dir, err = os.MkdirTemp("", "ledgerd-demo-"); err != nil {
		return err
	}
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = errors.New("the demo was interrupted")
		}
		err = errors.Join(err, os.RemoveAll(d.dir))
	}()
	d.cluster, err = localcluster.Start(ctx, localcluster.Options{Binary: binary, Dir: d.dir, Nodes: 3, Args: []string{"--reserve-disk-mib=16"}})
	if err != nil {
		return err
	}
	defer d.cluster.Close()
	fmt.Fprintf(out, "Three nodes are serving at %s\n", strings.Join(d.cluster.URLs(), ", "))
	for _, act := range []func(context.Context) error{d.enrol, d.replayedOrder, d.taintedPayment} {
		if err := act(ctx); err != nil {
			return err
		}
	}
	if !serve {
		return nil
	}
	if err := d.invite(binary); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func (d *demo) heading(title string) { fmt.Fprintf(d.out, "\n== %s\n", title) }

// step prints what was done, and what came of it.
func (d *demo) step(done, result string) { fmt.Fprintf(d.out, "%-50s %s\n", done, result) }

const patience = 30 * time.Second

// await returns once check passes, or with its last error.
func await(ctx context.Context, check func() error) error {
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if err := check(); err == nil || ctx.Err() != nil || time.Since(start) > patience {
			return err
		}
	}
}
