package client

import (
	"context"
	"iter"

	"google.golang.org/protobuf/proto"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

// Provenance returns a subject's labels and all its records, however many pages they take.
func (c *Client) Provenance(ctx context.Context, req *ledgerv1.GetProvenanceRequest) (*ledgerv1.GetProvenanceResponse, error) {
	req = proto.CloneOf(req)
	all, err := c.ledger.GetProvenance(ctx, req)
	for err == nil && all.NextPageToken != "" {
		var page *ledgerv1.GetProvenanceResponse
		req.PageToken = all.NextPageToken
		if page, err = c.ledger.GetProvenance(ctx, req); err == nil {
			all.Records, all.NextPageToken = append(all.Records, page.Records...), page.NextPageToken
			all.DroppedLabels = append(all.DroppedLabels, page.DroppedLabels...)
			// Only the page on which the search for dropped labels was cut says so.
			if page.Incomplete {
				all.Incomplete, all.Detail = true, page.Detail
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return all, nil
}

// Lineage returns a subject's sources or impact, however many pages they take.
func (c *Client) Lineage(ctx context.Context, req *ledgerv1.GetLineageRequest) (*ledgerv1.GetLineageResponse, error) {
	req, all := proto.CloneOf(req), new(ledgerv1.GetLineageResponse)
	for {
		page, err := c.ledger.GetLineage(ctx, req)
		if err != nil {
			return nil, err
		}
		all.Nodes, all.Edges = append(all.Nodes, page.Nodes...), append(all.Edges, page.Edges...)
		all.Cut, all.LogSize = all.Cut || page.Cut, page.LogSize
		if req.PageToken = page.NextPageToken; req.PageToken == "" {
			return all, nil
		}
	}
}

// Records yields the records that match, in order, and ends after an error. With Follow it goes on
// until ctx ends.
func (c *Client) Records(ctx context.Context, req *ledgerv1.ListRecordsRequest) iter.Seq2[*ledgerv1.Record, error] {
	return func(yield func(*ledgerv1.Record, error) bool) {
		req := proto.CloneOf(req)
		for {
			page, err := c.ledger.ListRecords(ctx, req)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, r := range page.Records {
				if !yield(r, nil) {
					return
				}
			}
			if req.PageToken = page.NextPageToken; req.PageToken == "" {
				return
			}
		}
	}
}
