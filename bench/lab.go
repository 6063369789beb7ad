package main

import (
	"context"
	"os"
	"time"

	"github.com/replay-ledger/ledgerd/bench/internal/report"
	"github.com/replay-ledger/ledgerd/bench/internal/system"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

// megabyte is the unit of memory and disk in rows.
const megabyte = 1e6

// lab is what every command works with: somewhere to print, scratch space and ledgerd.
type lab struct {
	report.Printer
	dir     string
	ledgerd string
}

// binary builds ledgerd the first time that it is needed.
func (l *lab) binary(ctx context.Context) (_ string, err error) {
	if l.ledgerd == "" {
		l.Notef("building ledgerd")
		l.ledgerd, err = system.BuildOurs(ctx, "ledgerd")
	}
	return l.ledgerd, err
}

// inFolder calls use with a new folder, and then deletes it.
func (l *lab) inFolder(use func(dir string) error) error {
	dir, err := os.MkdirTemp(l.dir, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return use(dir)
}

// withLedger calls use with a new cluster, and then deletes it.
func (l *lab) withLedger(ctx context.Context, opts localcluster.Options, use func(*system.Ledger) error, policies ...policy.File) (err error) {
	if opts.Binary, err = l.binary(ctx); err != nil {
		return err
	}
	return l.inFolder(func(dir string) error {
		opts.Dir = dir
		ledger, err := system.StartLedger(ctx, opts, policies...)
		if err != nil {
			return err
		}
		defer ledger.Close()
		return use(ledger)
	})
}

func nodes(n count) localcluster.Options { return localcluster.Options{Nodes: int(n)} }

// pause sleeps, unless the command is interrupted.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// poll waits until done says so, for at most ten minutes.
func poll(ctx context.Context, done func(ctx context.Context) (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	for {
		if ok, err := done(ctx); ok || err != nil {
			return err
		}
		if err := pause(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}
