// Bench measures ledgerd, alone and beside other stores that can let a key through once. Run it
// with "go run -C bench . --help"; docs/performance.md has the method.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/alecthomas/kong"
)

// ballastBytes spaces out the generator's own garbage collections, alike for every system. It is
// never touched, so it takes no memory itself.
const ballastBytes = 256 << 20

type commands struct {
	JSON    bool   `name:"json" help:"Print only rows on stdout, one JSON object on each line."`
	Dir     string `type:"existingdir" help:"Where the systems keep their data. It must be a real disk. The default is the temporary folder."`
	Ledgerd string `type:"existingfile" help:"A ledgerd binary to measure, instead of building the checkout's."`

	Compare  compareCommand  `cmd:"" help:"Run the same work against ledgerd and its peers."`
	Load     loadCommand     `cmd:"" help:"Load a cluster of your own. What it writes there is permanent."`
	Soak     soakCommand     `cmd:"" help:"Hold half of the peak rate through compactions and snapshots, and watch latency and memory."`
	Keys     keysCommand     `cmd:"" help:"Measure millions of live keys, and a million that expire in one second."`
	Records  recordsCommand  `cmd:"" help:"Fill the log with millions of jws records, and measure rate, disk and lookups."`
	Lineage  lineageCommand  `cmd:"" help:"Write, flag and walk a deep chain, a wide family and a crowded id."`
	Features featuresCommand `cmd:"" help:"Time everything else, on small and large inputs."`
}

func main() {
	var cli commands
	parsed := kong.Parse(&cli, kong.Name("bench"), kong.Description("Measures ledgerd."))
	parsed.FatalIfErrorf(run(parsed, &cli))
}

func run(parsed *kong.Context, cli *commands) error {
	ballast := make([]byte, ballastBytes)
	defer runtime.KeepAlive(ballast)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // or a closed pipe would leave gigabytes of data behind
	dir, err := os.MkdirTemp(cli.Dir, "ledgerd-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// PostgreSQL may run as another user, who must get through to its own folder.
	if err := os.Chmod(dir, 0o711); err != nil {
		return err
	}
	parsed.BindTo(ctx, (*context.Context)(nil))
	return parsed.Run(&lab{Out: os.Stdout, Notes: os.Stderr, JSON: cli.JSON, dir: dir, ledgerd: cli.Ledgerd})
}
