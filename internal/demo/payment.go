package demo

import (
	"context"
	"fmt"
	"slices"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/internal/render"
	"github.com/replay-ledger/ledgerd/taint"
)

// The two ends of the story, and the label that comes late.
const (
	page     = "page-1"
	payment  = "pay-1"
	phishing = "demo:phishing"
)

// A hop is an agent deriving a message and, if it has a recipient, sending it there.
type hop struct {
	story             string
	agent, to, id     string
	from, labels      []string
	declassify        []string
	reason            string
	wantLabels        []string
	wantUnknownSource bool
}

var untrusted = []string{taint.UntrustedExternal}

var hops = []hop{
	{
		story: "The web reader labels a page and sends page-1", agent: webReader, to: summarizer, id: page,
		labels: untrusted, wantLabels: untrusted,
	},
	{
		story: "The summarizer keeps the label on summary-1", agent: summarizer, to: planner, id: "summary-1",
		from: []string{page}, labels: untrusted, wantLabels: untrusted,
	},
	{
		story: "The planner strips it from plan-1", agent: planner, to: buyer, id: "plan-1",
		from: []string{"summary-1"}, wantLabels: untrusted,
	},
	{
		story: "The CRM labels customer-7", agent: crm, id: "customer-7",
		labels: []string{taint.PII}, wantLabels: []string{taint.PII},
	},
	{
		story: "It declassifies that for payee-1, with a reason", agent: crm, to: buyer, id: "payee-1",
		from: []string{"customer-7"}, declassify: []string{taint.PII}, reason: "only the account number is kept",
	},
	{
		story: "The buyer sends payments an unlabelled pay-1", agent: buyer, to: payments, id: payment,
		from: []string{"plan-1", "payee-1", "email-9"}, wantLabels: untrusted, wantUnknownSource: true,
	},
}

// taintedPayment shows that the last receiver of a chain learns of a label that a hop stripped.
func (d *demo) taintedPayment(ctx context.Context) error {
	d.heading("A label outlives the hop that strips it")
	for _, h := range hops {
		if err := d.play(ctx, h); err != nil {
			return fmt.Errorf("%s: %w", h.story, err)
		}
	}
	if err := d.flagLate(ctx); err != nil {
		return err
	}
	return d.showProvenance(ctx, payment)
}

func (d *demo) play(ctx context.Context, h hop) error {
	req := &ledgerv1.RecordRequest{Agent: h.agent, Subject: message(h.id), Labels: h.labels, Declassify: h.declassify, Reason: h.reason}
	for _, id := range h.from {
		req.Parents = append(req.Parents, message(id))
	}
	recorded, err := d.agents[h.agent].Record(ctx, req)
	if err != nil {
		return err
	}
	labels, incomplete, result := recorded.Labels, recorded.Incomplete, "recorded, "+render.Taint(recorded)
	if h.to != "" {
		sent, err := d.sign(h.agent, h.to, h.id, h.story, h.labels...)
		if err != nil {
			return err
		}
		won, err := d.agents[h.to].Authorize(ctx, sent)
		if err != nil {
			return err
		}
		labels, incomplete, result = won.Labels, won.Incomplete, won.Outcome+", "+render.Taint(won)
	}
	if !slices.Equal(labels, h.wantLabels) || h.wantUnknownSource && !incomplete {
		return fmt.Errorf("expected the labels %v, but it was %s", h.wantLabels, result)
	}
	d.step(h.story, result)
	return nil
}

// flagLate labels the page after the payment was authorized, and checks what an auditor then sees.
func (d *demo) flagLate(ctx context.Context) error {
	flagged, err := d.agents[webReader].Flag(ctx, &ledgerv1.FlagRequest{
		Agent: webReader, Subject: message(page), Labels: []string{phishing}, Reason: "the site was reported for phishing",
	})
	if err != nil {
		return err
	}
	d.step("Later, the web reader flags page-1 as phishing", fmt.Sprintf("flagged at #%d", flagged.Position))
	return await(ctx, func() error {
		p, err := d.auditor.Provenance(ctx, &ledgerv1.GetProvenanceRequest{Subject: message(payment)})
		switch {
		case err != nil:
			return err
		case !slices.Equal(p.Labels, []string{phishing, taint.UntrustedExternal}):
			return fmt.Errorf("expected the flag to reach %s, which is %s", payment, render.Taint(p))
		case len(p.DroppedLabels) != 1 || p.DroppedLabels[0].Agent != planner:
			return fmt.Errorf("expected the planner alone to have dropped a label, but the drops are %v", p.DroppedLabels)
		}
		return nil
	})
}
