package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"connectrpc.com/connect/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/render"
	"github.com/replay-ledger/ledgerd/taint"
)

type recordCommand struct {
	Agent string `required:"" placeholder:"ID" help:"Who states it: a recipient that the token covers."`
	subjectFlags
	parentFlags
	Label      labels `complete:"untrusted-external,pii,secret" help:"A label that it carried on the wire. Repeatable."`
	Declassify labels `placeholder:"LABEL" help:"A label of its parents that does not pass to it. Repeatable; needs --reason."`
	Reason     string `help:"Why those labels no longer apply."`
}

func (c *recordCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	parents, err := c.parents()
	if err != nil {
		return err
	}
	c.Label.warn()
	resp, err := ledger.Record(ctx, &ledgerv1.RecordRequest{
		Agent: c.Agent, Subject: c.subject(), Parents: parents, Labels: c.Label, Declassify: c.Declassify, Reason: c.Reason,
	})
	if err != nil {
		return uncertain(err)
	}
	return out.say(resp, "Recorded %s at position %d: %s", render.Subject(c.subject()), resp.Position, render.Taint(resp))
}

type flagCommand struct {
	subjectFlags
	Label  labels `required:"" complete:"untrusted-external,pii,secret" help:"A label to add. Repeatable."`
	Reason string `required:"" help:"What was learnt."`
	Agent  string `placeholder:"ID" help:"Who states it: a recipient that the token covers. An admin may leave it out."`
	DryRun bool   `help:"Show the reach, and write nothing."`
	confirmation
}

func (c *flagCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	if err := cmp.Or(taint.Validate(c.Label), limit.Name("--reason", c.Reason)); err != nil {
		return err
	}
	c.Label.warn()
	reach, err := ledger.Lineage(ctx, &ledgerv1.GetLineageRequest{Subject: c.subject(), Direction: "impact", PageSize: graphPage})
	switch {
	case connect.CodeOf(err) == connect.CodePermissionDenied && !c.DryRun:
		note("The flag's reach cannot be shown, since this token may not read the log.")
	case err != nil:
		return err
	case c.DryRun:
		return out.answer(reach, func() {
			render.Reach(out, reach, c.Label)
			fmt.Fprintln(out, "A dry run: nothing was written.")
		})
	default:
		render.Reach(os.Stderr, reach, c.Label)
	}
	if err := c.ask("Write a flag that cannot be undone?"); err != nil {
		return err
	}
	resp, err := ledger.Flag(ctx, &ledgerv1.FlagRequest{Agent: c.Agent, Subject: c.subject(), Labels: c.Label, Reason: c.Reason})
	if err != nil {
		return uncertain(err)
	}
	return out.say(resp, "Flagged %s at position %d.", render.Subject(c.subject()), resp.Position)
}
