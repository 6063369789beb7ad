package client

import (
	"context"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/internal/rpc"
)

// Record states what a subject was derived from, and returns its effective labels. The client sets
// the attempt id.
func (c *Client) Record(ctx context.Context, req *ledgerv1.RecordRequest) (*ledgerv1.RecordResponse, error) {
	if err := checkLists("a list of parents or labels", len(req.GetParents()), len(req.GetLabels()), len(req.GetDeclassify())); err != nil {
		return nil, err
	}
	own := new(ledgerv1.RecordRequest)
	size, err := copyChecked(own, req)
	if err != nil {
		return nil, err
	}
	return c.records.do(ctx, own, size)
}

// Flag adds labels to a subject and to all that was derived from it. It cannot be undone.
func (c *Client) Flag(ctx context.Context, req *ledgerv1.FlagRequest) (*ledgerv1.FlagResponse, error) {
	if err := checkLists("the list of labels", len(req.GetLabels())); err != nil {
		return nil, err
	}
	own := new(ledgerv1.FlagRequest)
	size, err := copyChecked(own, req)
	if err != nil {
		return nil, err
	}
	return c.flags.do(ctx, own, size)
}

// copyChecked copies a request by way of its encoding, which shows that it has one.
func copyChecked(to, from proto.Message) (size int, err error) {
	data, err := proto.Marshal(from)
	if err == nil {
		err = proto.Unmarshal(data, to)
	}
	if err != nil {
		return 0, rpc.Error(connect.CodeInvalidArgument, err)
	}
	return len(data), nil
}

func (c *Client) sendRecords(ctx context.Context, calls []*ledgerv1.RecordRequest, ids attempts) ([]result[ledgerv1.RecordResponse], error) {
	for i, req := range calls {
		req.AttemptId = ids.of(i)
	}
	resp, err := c.ledger.RecordBatch(ctx, &ledgerv1.RecordBatchRequest{Calls: calls})
	return asResults[ledgerv1.RecordResponse](resp.GetResults()), err
}

func (c *Client) sendFlags(ctx context.Context, calls []*ledgerv1.FlagRequest, ids attempts) ([]result[ledgerv1.FlagResponse], error) {
	for i, req := range calls {
		req.AttemptId = ids.of(i)
	}
	resp, err := c.ledger.FlagBatch(ctx, &ledgerv1.FlagBatchRequest{Calls: calls})
	return asResults[ledgerv1.FlagResponse](resp.GetResults()), err
}
