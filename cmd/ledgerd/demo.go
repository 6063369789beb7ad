package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/replay-ledger/ledgerd/internal/demo"
)

type demoCommand struct {
	Exit bool `help:"Stop the cluster when the demo ends, instead of leaving it serving."`
}

func (c *demoCommand) Run(ctx context.Context) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	// A closed terminal or pipe must not end the process before it has cleared the cluster away.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	signal.Ignore(syscall.SIGPIPE)
	return demo.Run(ctx, os.Stdout, binary, !c.Exit)
}
