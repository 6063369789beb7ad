package server

import (
	"context"
	"errors"
	"fmt"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/types/known/timestamppb"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/limit"
)

type consumeCall = call[*ledgerv1.ConsumeRequest, ledgerv1.ConsumeResponse]

var consume = method[*ledgerv1.ConsumeRequest, ledgerv1.ConsumeResponse]{
	name:     "Consume",
	validate: validateConsume,
	check:    checkConsume,
	finish:   finishConsume,
	outcome: func(c *consumeCall) outcomeKey {
		return outcomeKey{c.req.Recipient, c.resp.Outcome, c.resp.Reason}
	},
}

// Consume implements the LedgerService.
func (s *Server) Consume(ctx context.Context, req *ledgerv1.ConsumeRequest) (*ledgerv1.ConsumeResponse, error) {
	return consume.one(ctx, s, req)
}

// ConsumeBatch implements the LedgerService.
func (s *Server) ConsumeBatch(ctx context.Context, req *ledgerv1.ConsumeBatchRequest) (*ledgerv1.ConsumeBatchResponse, error) {
	calls, err := consume.many(ctx, s, req.Calls)
	return &ledgerv1.ConsumeBatchResponse{Results: results(calls, func(to *ledgerv1.ConsumeResult, c *consumeCall) {
		to.Response, to.Error = c.result()
	})}, err
}

func validateConsume(req *ledgerv1.ConsumeRequest) error {
	if req.IssuedAt != nil {
		if err := validateTime("issuedAt", req.IssuedAt); err != nil {
			return err
		}
	}
	return errors.Join(limit.Name("recipient", req.Recipient), limit.Name("key", req.Key), validateTime("expiresAt", req.ExpiresAt))
}

func validateTime(name string, t *timestamppb.Timestamp) error {
	switch {
	case t == nil:
		return fmt.Errorf("%s is missing; give an RFC 3339 time", name)
	case !t.IsValid():
		return fmt.Errorf("%s is not a time between the years 1 and 9999", name)
	}
	return nil
}

func checkConsume(sess session, c *consumeCall, batch *fsm.Batch) *connect.Error {
	receiver, denied := sess.receiver(c.req.Recipient)
	if denied != nil {
		return denied
	}
	if receiver.Profile != envelope.External {
		return connect.Errorf(connect.CodeFailedPrecondition, "receiver %q has the %s profile: it calls Authorize, and Consume is for the external profile",
			receiver.Recipient, receiver.Profile)
	}
	spend := fsm.Spend{Slot: receiver.Slot, Key: fsm.ExternalKey(receiver.Recipient, c.req.Key), ValidUntil: c.req.ExpiresAt.AsTime()}
	spend.Tag = fsm.AttemptTag(c.attempt, spend.Key[:])
	if c.req.IssuedAt != nil {
		spend.IssuedAt = c.req.IssuedAt.AsTime()
	}
	batch.Consume(sess.admin.Revision, spend)
	return nil
}

func finishConsume(c *consumeCall, result *fsm.Result) {
	c.resp.Outcome = "consumed"
	if result.Code != fsm.Done {
		c.resp.Outcome, c.resp.Reason, c.resp.Detail = "refused", string(result.Reason), result.Detail
	}
}
