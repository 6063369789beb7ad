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
	Run    runCommand    `cmd:"" help:"Put a cluster under load and random faults, and check every answer."`
	Plant  plantCommand  `cmd:"" help:"Plant each known kind of bug in a build of the node, and see the harness catch it."`
	Damage damageCommand `cmd:"" help:"Flip bits in, truncate and remove the files of stopped nodes."`
	Pauses pausesCommand `cmd:"" help:"Measure how long Go clients wait when the leader is killed, and in a rolling restart."`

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
	o.Logf("passed")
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
	return err
}

type plantCommand struct {
	For time.Duration `default:"5m" help:"How long the harness may take over each bug."`
}

func (c *plantCommand) Run(ctx context.Context, o faults.Options) error {
	o.Duration = c.For
	return faults.CatchPlantedBugs(ctx, o)
}

type damageCommand struct {
	Trials int `default:"100" help:"How many files to damage."`
}

func (c *damageCommand) Run(ctx context.Context, o faults.Options) (err error) {
	if o.Binary, err = localcluster.Build(o.Dir, faults.NodeProgram); err != nil {
		return err
	}
	o.Faults = c.Trials
	report, err := faults.Damage(ctx, o)
	o.Logf("%s", report)
	return err
}

type pausesCommand struct {
	Times int `default:"10" help:"How many kills, and how many rolling restarts."`
}

func (c *pausesCommand) Run(ctx context.Context, o faults.Options) (err error) {
	if o.Binary, err = localcluster.Build(o.Dir, "cmd/ledgerd"); err != nil {
		return err
	}
	o.Faults = c.Times
	pauses, err := faults.MeasurePauses(ctx, o)
	if err == nil {
		o.Logf("%d calls, and no error. The longest call of each event, sorted:\nleader killed: %v\nrolling restart: %v",
			pauses.Calls, pauses.LeaderKilled, pauses.RollingRestart)
	}
	return err
}
