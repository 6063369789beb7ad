package client

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/envelope"
)

// Key is something that a receiver with the external profile accepts once.
type Key struct {
	Recipient string
	Key       string
	ExpiresAt time.Time
	// IssuedAt is optional. With it, a fence refuses the key for less time.
	IssuedAt time.Time
}

// Consume spends a key. It returns nil only if this call is the one that may act on it. Otherwise
// the error is a *Refusal, or a *connect.Error if there was no verdict.
func (c *Client) Consume(ctx context.Context, k Key) error {
	if err := checkText(k.Recipient, k.Key); err != nil {
		return err
	}
	req := &ledgerv1.ConsumeRequest{Recipient: k.Recipient, Key: k.Key, ExpiresAt: timestamp(k.ExpiresAt), IssuedAt: timestamp(k.IssuedAt)}
	resp, err := c.consumes.do(ctx, req, len(k.Recipient)+len(k.Key))
	if err != nil {
		return err
	}
	if resp.Outcome != "consumed" {
		return &Refusal{Outcome: envelope.Outcome(resp.Outcome), Reason: envelope.Reason(resp.Reason), Detail: resp.Detail}
	}
	return nil
}

func timestamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

func (c *Client) sendConsumes(ctx context.Context, calls []*ledgerv1.ConsumeRequest, ids attempts) ([]result[ledgerv1.ConsumeResponse], error) {
	for i, req := range calls {
		req.AttemptId = ids.of(i)
	}
	resp, err := c.ledger.ConsumeBatch(ctx, &ledgerv1.ConsumeBatchRequest{Calls: calls})
	return asResults[ledgerv1.ConsumeResponse](resp.GetResults()), err
}
