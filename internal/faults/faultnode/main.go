// Command faultnode is ledgerd's init, restore, check and serve with the clock, disk and network of package inject.
// Only tests run it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/replay-ledger/ledgerd/internal/daemon"
	"github.com/replay-ledger/ledgerd/internal/faults/inject"
	"github.com/replay-ledger/ledgerd/ledger"
)

const reserveDiskBytes = 1 << 20

func main() {
	cfg := daemon.Config{Join: os.Getenv("LEDGERD_JOIN")}
	flag.StringVar(&cfg.Node.Dir, "data", "", "the node's folder")
	flag.StringVar(&cfg.Listen, "listen", "", "where to serve the API")
	flag.StringVar(&cfg.Raft, "raft", "", "where to listen for peers")
	if len(os.Args) < 2 || flag.CommandLine.Parse(os.Args[2:]) != nil {
		halt(fmt.Errorf("usage: %s init|restore|check|serve --data DIR", os.Args[0]))
	}
	var err error
	switch os.Args[1] {
	case "init":
		_, err = ledger.Init(cfg.Node.Dir)
	case "restore":
		_, err = ledger.Restore(cfg.Node.Dir, os.Stdin)
	case "check":
		_, err = ledger.Check(cfg.Node.Dir)
	default:
		err = serve(cfg)
	}
	if err != nil {
		halt(err)
	}
}

func serve(cfg daemon.Config) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	world, err := inject.Enter(cfg.Node.Dir)
	if err != nil {
		return err
	}
	node := &cfg.Node
	node.Clock, node.FS, node.Dial, node.Halt = world.Clock, world.Disk, world.Dial, halt
	node.RetainLogBytes, node.ReserveDiskBytes = world.Settings().RetainLogBytes, reserveDiskBytes
	d, err := daemon.Start(ctx, cfg)
	if err != nil {
		return err
	}
	<-ctx.Done()
	return d.Stop()
}

func halt(err error) {
	fmt.Fprintln(os.Stderr, "faultnode:", err)
	if ledger.IsDamage(err) {
		os.Exit(1)
	}
	os.Exit(2)
}
