package main

import (
	"context"
	"os"

	"github.com/replay-ledger/ledgerd/bench/internal/report"
	"github.com/replay-ledger/ledgerd/bench/internal/system"
)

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
