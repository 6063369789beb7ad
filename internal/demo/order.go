package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/render"
)

// replayedOrder shows that an envelope gets through once, whichever node is left to ask.
func (d *demo) replayedOrder(ctx context.Context) error {
	d.heading("Each envelope gets through once")
	const id = "order-1"
	order, err := d.sign(buyer, orders, id, "ship 10 units")
	if err != nil {
		return err
	}
	altered := order
	altered.Message = bytes.Replace(order.Message, []byte("10 units"), []byte("99 units"), 1)
	if err := d.deliver(ctx, `The buyer sends order-1, "ship 10 units"`, order, ""); err != nil {
		return err
	}
	if err := d.deliver(ctx, "Someone sends the same bytes again", order, envelope.Replayed); err != nil {
		return err
	}
	if err := d.deliver(ctx, `Someone alters it to "ship 99 units"`, altered, envelope.PayloadMismatch); err != nil {
		return err
	}
	if err := d.withoutLeader(ctx, func() error { return d.deliver(ctx, "The replay is tried again", order, envelope.Replayed) }); err != nil {
		return err
	}
	return d.showProvenance(ctx, id)
}

// deliver has a message's receiver call Authorize, and expects this reason, or "" for a win.
func (d *demo) deliver(ctx context.Context, story string, r client.Request, want envelope.Reason) error {
	resp, err := d.agents[r.Recipient].Authorize(ctx, r)
	if refusal, ok := errors.AsType[*client.Refusal](err); ok && want != "" {
		resp, err = refusal.Answer, nil
	}
	if err != nil {
		return fmt.Errorf("%s: %w", story, err)
	}
	if resp.Reason != string(want) {
		return fmt.Errorf("%s: expected a refusal as %s, but the answer was %s", story, want, render.Outcome(resp.Outcome, resp.Reason, resp.Detail))
	}
	d.step(story, render.Outcome(resp.Outcome, resp.Reason, ""))
	return nil
}

// withoutLeader kills the leader, acts once another leads, and brings the node back.
func (d *demo) withoutLeader(ctx context.Context, act func() error) error {
	old, err := d.cluster.Leader(ctx)
	if err != nil {
		return err
	}
	old.Kill()
	successor, err := d.cluster.Leader(ctx)
	if err != nil {
		return err
	}
	d.step("The leader, "+old.API+", is killed", successor.API+" leads now")
	if err := act(); err != nil {
		return err
	}
	if err := old.Start(); err != nil {
		return err
	}
	if err := old.WaitReady(ctx); err != nil {
		return err
	}
	var status *ledgerv1.GetStatusResponse
	err = await(ctx, func() (err error) {
		if status, err = d.auditor.Admin().GetStatus(ctx, &ledgerv1.GetStatusRequest{}); err != nil {
			return err
		}
		for _, n := range status.Nodes {
			if !n.Reachable || !n.Voter {
				return fmt.Errorf("node %s has not come back: %v", n.Id, status.Problems)
			}
		}
		return nil
	})
	if err == nil {
		d.step("That node is started again", render.Count(len(status.Nodes), "voter")+" answer")
	}
	return err
}

func (d *demo) showProvenance(ctx context.Context, id string) error {
	d.heading("ledgerctl provenance " + id)
	return render.Provenance(ctx, d.out, d.auditor, &ledgerv1.GetProvenanceRequest{Subject: message(id)})
}

func message(id string) *ledgerv1.Subject { return &ledgerv1.Subject{MessageId: id} }
