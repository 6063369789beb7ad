// Command faultrun runs the fault harness for longer than go test does. Run it inside the checkout.
package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/replay-ledger/ledgerd/internal/faults"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

type commands struct {
	Run runCommand `cmd:"" help:"Put a cluster under load and random faults, and check every answer."`

	Seed  uint64 `help:"The seed of an earlier run."`
	Nodes int    `default:"3" enum:"3,5" help:"How many nodes to begin with: 3 or 5."`
	Rate  int    `default:"200" help:"Episodes a second; each is about four calls."`
}

func main() {
	var cli commands
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	chosen := kong.Parse(&cli, kong.BindTo(ctx, (*context.Context)(nil)))
	dir, err := os.MkdirTemp("", "faultrun-")
	chosen.FatalIfErrorf(err)
	o := faults.Options{
		Dir: dir, Nodes: cli.Nodes, Seed: cmp.Or(cli.Seed, rand.Uint64()), EpisodesPerSecond: cli.Rate,
		Logf: func(format string, args ...any) { fmt.Printf(format+"\n", args...) },
	}
	o.Logf("seed %d; the nodes' folders and logs are in %s, and stay there after a failure", o.Seed, dir)
	chosen.FatalIfErrorf(chosen.Run(o))
	chosen.FatalIfErrorf(os.RemoveAll(dir))
}

type runCommand struct {
	For    time.Duration `default:"1m" help:"Run for at least this long."`
	Faults int           `help:"Run until at least this many faults."`
	Calls  int           `help:"Run until at least this many calls are answered."`
	Race   bool          `help:"Build the nodes with the race detector."`
}

func (c *runCommand) Run(ctx context.Context, o faults.Options) (err error) {
	if o.Binary, err = localcluster.Build(o.Dir, faults.NodeProgram, fmt.Sprint("-race=", c.Race)); err != nil {
		return err
	}
	if err := os.Setenv("GORACE", "halt_on_error=1"); err != nil {
		return err
	}
	o.Duration, o.Faults, o.Calls = c.For, c.Faults, c.Calls
	report, err := faults.Run(ctx, o)
	o.Logf("%s", report)
	if err == nil {
		o.Logf("no violation")
	}
	return err
}
