// Command ledgerctl operates, queries and audits a replay ledger, and works with envelopes offline.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/alecthomas/kong"

	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/internal/cmdline"
	"github.com/replay-ledger/ledgerd/internal/release"
	"github.com/replay-ledger/ledgerd/internal/render"
)

type commands struct {
	Authorize authorizeCommand `cmd:"" group:"Receivers" help:"Verify a message's envelope and spend it."`
	Consume   consumeCommand   `cmd:"" group:"Receivers" help:"Spend a key of a receiver that verifies for itself."`
	Record    recordCommand    `cmd:"" group:"Receivers" help:"State what a message, task or artifact was derived from."`
	Flag      flagCommand      `cmd:"" group:"Receivers" help:"Label a subject and all that was derived from it, for good."`

	Provenance provenanceCommand `cmd:"" group:"Auditors" help:"Show who authorized a message, its labels and its sources."`
	Lineage    lineageCommand    `cmd:"" group:"Auditors" help:"List or draw a subject's sources, or all that it affected."`
	Log        logCommand        `cmd:"" group:"Auditors" help:"List or follow records."`
	Audit      auditCommands     `cmd:"" group:"Auditors" help:"Get evidence from the ledger, and verify it offline."`

	Cluster clusterCommands `cmd:"" group:"Operators" help:"Inspect the cluster, and add or remove nodes."`
	Policy  policyCommands  `cmd:"" group:"Operators" help:"Set or print issuers and receivers."`
	Token   tokenCommands   `cmd:"" group:"Operators" help:"Create, list and revoke tokens."`
	Backup  backupCommand   `cmd:"" group:"Operators" help:"Save a copy of the running ledger. It holds secrets."`
	Fence   fenceCommand    `cmd:"" group:"Operators" help:"Refuse every envelope issued so far, after keys may have been lost."`
	Resume  resumeCommand   `cmd:"" group:"Operators" help:"Let a restored ledger consume again."`

	Envelope   envelopeCommands   `cmd:"" group:"Offline" help:"Make keys, and sign or verify messages."`
	Completion cmdline.Completion `cmd:"" group:"Offline" help:"Print a completion script for bash, zsh or fish."`

	Connection connection       `embed:""`
	Output     output           `embed:""`
	Version    kong.VersionFlag `noenv:"" help:"Print the version."`
}

// errRefused ends a command that has already printed its refusal.
var errRefused = errors.New("refused")

func main() {
	cli := commands{Output: output{Writer: bufio.NewWriterSize(os.Stdout, 64<<10)}}
	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	chosen := kong.Parse(&cli, kong.Name("ledgerctl"),
		kong.Description("Operates, queries and audits a replay ledger. A FILE may be -. "+
			"Exits with 0 for success, 1 for a refusal or failed verification, and 2 for any other error."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true}),
		cmdline.ExitCodes(), cmdline.ScopedVariables("LEDGERCTL"),
		kong.Vars{"version": "ledgerctl " + release.Version()},
		kong.BindTo(context.Background(), (*context.Context)(nil)),
		kong.Bind(&cli.Output), kong.BindSingletonProvider(cli.Connection.open))
	chosen.FatalIfErrorf(cmp.Or(cmdline.RefuseEmpty(chosen), cmdline.RefuseInvalidText(chosen)))
	err := chosen.Run()
	os.Exit(exitCode(cmp.Or(cli.Output.Flush(), err)))
}

func exitCode(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errRefused):
		return 1
	}
	fmt.Fprintln(os.Stderr, "ledgerctl:", render.Lines(err.Error()))
	if errors.Is(err, audit.ErrFailed) {
		return 1
	}
	return 2
}
