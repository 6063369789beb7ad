package server

import (
	"context"
	"errors"

	"connectrpc.com/connect/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/taint"
)

type flagCall = call[*ledgerv1.FlagRequest, ledgerv1.FlagResponse]

var flag = method[*ledgerv1.FlagRequest, ledgerv1.FlagResponse]{
	name:     "Flag",
	validate: validateFlag,
	check:    checkFlag,
	finish:   func(c *flagCall, result *fsm.Result) { c.resp.Position = result.Position },
}

// Flag implements the LedgerService.
func (s *Server) Flag(ctx context.Context, req *ledgerv1.FlagRequest) (*ledgerv1.FlagResponse, error) {
	return flag.one(ctx, s, req)
}

// FlagBatch implements the LedgerService.
func (s *Server) FlagBatch(ctx context.Context, req *ledgerv1.FlagBatchRequest) (*ledgerv1.FlagBatchResponse, error) {
	calls, err := flag.many(ctx, s, req.Calls)
	return &ledgerv1.FlagBatchResponse{Results: results(calls, func(to *ledgerv1.FlagResult, c *flagCall) {
		to.Response, to.Error = c.result()
	})}, err
}

func validateFlag(req *ledgerv1.FlagRequest) error {
	switch {
	case len(req.Labels) == 0:
		return errors.New("labels is empty; a flag adds at least one")
	case len(req.Agent) > limit.NameBytes:
		return limit.Name("agent", req.Agent)
	}
	return errors.Join(validateSubject(req.Subject), taint.Validate(req.Labels), validateReason(req.Reason))
}

func checkFlag(sess session, c *flagCall, batch *fsm.Batch) *connect.Error {
	req := c.req
	if denied := sess.actsFor(req.Agent); denied != nil {
		if req.Agent == "" && sess.needs(fsm.RoleReceiver) == nil {
			return badRequest(errors.New("agent is missing; only an admin may leave it out"))
		}
		return denied
	}
	return sess.appendRecord(batch, c.attempt, &ledgerv1.Record{
		Kind: audit.KindFlagged, Agent: req.Agent, Subject: req.Subject, Labels: taint.Union(req.Labels), Reason: req.Reason,
	})
}
