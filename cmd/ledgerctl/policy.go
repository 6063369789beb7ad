package main

import (
	"context"
	"fmt"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/render"
)

type policyCommands struct {
	Apply applyCommand     `cmd:"" help:"Create or replace the issuers and receivers that a file names, all or nothing."`
	Get   getPolicyCommand `cmd:"" help:"Print the policy, as a file that apply takes."`
}

type applyCommand struct {
	DryRun bool   `help:"Check the file and show the changes, but make none."`
	Prune  bool   `help:"Remove the issuers and receivers that the file does not name."`
	File   string `arg:"" help:"The policy, in YAML or JSON."`
	expectation
}

func (c *applyCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	text, _, err := readPolicy(c.File)
	if err != nil {
		return err
	}
	var resp *ledgerv1.ApplyPolicyResponse
	err = c.change(ctx, ledger, func(revision *uint64) (err error) {
		resp, err = ledger.Admin().ApplyPolicy(ctx, &ledgerv1.ApplyPolicyRequest{
			Policy: text, Prune: c.Prune, DryRun: c.DryRun, ExpectedRevision: revision,
		})
		return err
	})
	if err != nil {
		return err
	}
	return out.answer(resp, func() {
		for _, change := range resp.Changes {
			fmt.Fprintf(out, "%-7s  %-8s  %s\n", change.Action, change.Kind, render.Name(change.Name))
		}
		switch changes := render.Count(len(resp.Changes), "change"); {
		case len(resp.Changes) == 0:
			fmt.Fprintf(out, "Nothing to change at revision %d.\n", resp.Revision)
		case c.DryRun:
			fmt.Fprintf(out, "A dry run: this would make %s to revision %d.\n", changes, resp.Revision)
		default:
			fmt.Fprintf(out, "Made %s, as revision %d.\n", changes, resp.Revision)
		}
	})
}

type getPolicyCommand struct{}

func (getPolicyCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	resp, err := ledger.Admin().GetPolicyFile(ctx, &ledgerv1.GetPolicyFileRequest{})
	if err != nil {
		return err
	}
	return out.answer(resp, func() { out.document(resp.Policy) })
}
