// Command ledgerd runs a node of the replay ledger, and looks after its data folder.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/replay-ledger/ledgerd/internal/cmdline"
	"github.com/replay-ledger/ledgerd/internal/release"
	"github.com/replay-ledger/ledgerd/ledger"
)

type commands struct {
	Demo       demoCommand       `cmd:"" help:"Show the ledger at work on a throwaway cluster of three nodes."`
	Init       initCommand       `cmd:"" help:"Make a new ledger of one node."`
	Serve      serveCommand      `cmd:"" help:"Run a node."`
	Gate       gateCommand       `cmd:"" help:"Protect an A2A agent in any language, as its reverse proxy."`
	Restore    restoreCommand    `cmd:"" help:"Make a ledger of one node from a backup, or from a surviving node's folder."`
	Check      checkCommand      `cmd:"" help:"Verify a stopped node's folder. Exits with 1 if it is damaged."`
	AdminToken adminTokenCommand `cmd:"" help:"Make an admin token on the strength of a running node's folder."`

	Completion cmdline.Completion `cmd:"" help:"Print a completion script for bash, zsh or fish."`

	LogFormat string           `enum:"text,json" default:"text" help:"How to write the log: text or json."`
	LogLevel  slog.Level       `default:"info" complete:"debug,info,warn,error" help:"The least to log: debug, info, warn or error."`
	Version   kong.VersionFlag `env:"-" help:"Print the version."`
}

func main() {
	// Data folders hold keys and token hashes.
	syscall.Umask(0o077)
	var cli commands
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal is not caught.
	context.AfterFunc(ctx, stop)
	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	chosen := kong.Parse(&cli, kong.Name("ledgerd"),
		kong.Description("A replicated ledger that lets each signed envelope through exactly once."),
		cmdline.ExitCodes(), kong.DefaultEnvars("LEDGERD"), kong.Vars{"version": "ledgerd " + release.Version()},
		kong.BindTo(ctx, (*context.Context)(nil)))
	chosen.FatalIfErrorf(cmp.Or(cmdline.RefuseEmpty(chosen), cmdline.RefuseInvalidText(chosen)))
	cli.startLog()
	if err := chosen.Run(); err != nil {
		exit(err)
	}
}

func (c *commands) startLog() {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, options)
	if c.LogFormat == "json" {
		handler = slog.NewJSONHandler(os.Stderr, options)
	}
	slog.SetDefault(slog.New(handler))
}

// exit ends with 1 for damage, which no restart will mend, and 2 for anything else.
func exit(err error) {
	fmt.Fprintln(os.Stderr, "ledgerd:", err)
	if ledger.IsDamage(err) {
		os.Exit(1)
	}
	os.Exit(2)
}
