package main

import (
	"context"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/render"
)

// The largest pages that a node gives.
const (
	recordPage = 1000
	graphPage  = 10_000
)

type provenanceCommand struct {
	subjectFlags
	asOfFlags
}

func (c *provenanceCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	req := &ledgerv1.GetProvenanceRequest{Subject: c.subject(), AsOfPosition: c.AsOfPosition, AsOfTime: c.AsOfTime.End(), PageSize: recordPage}
	if !out.JSON {
		return render.Provenance(ctx, out, ledger, req)
	}
	resp, err := ledger.Provenance(ctx, req)
	if err != nil {
		return err
	}
	return out.answer(resp, nil)
}

type lineageCommand struct {
	subjectFlags
	Impact bool   `help:"Walk to all that was derived from it, instead of to its sources."`
	Depth  uint32 `placeholder:"N" help:"The most hops to walk; all by default."`
	Format string `enum:"text,graphviz,dot,mermaid,json" default:"text" help:"text, graphviz (or dot), mermaid or json."`
	asOfFlags
}

func (c *lineageCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	req := &ledgerv1.GetLineageRequest{Subject: c.subject(), Depth: c.Depth, AsOfPosition: c.AsOfPosition, AsOfTime: c.AsOfTime.End(), PageSize: graphPage}
	if c.Impact {
		req.Direction = "impact"
	}
	graph, err := ledger.Lineage(ctx, req)
	if err != nil {
		return err
	}
	out.JSON = out.JSON || c.Format == "json"
	return out.answer(graph, func() {
		switch c.Format {
		case "graphviz", "dot":
			render.Graphviz(out, graph)
		case "mermaid":
			render.Mermaid(out, graph)
		default:
			render.Lineage(out, graph, c.Impact)
		}
	})
}
