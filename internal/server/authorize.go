package server

import (
	"context"
	"encoding/hex"
	"errors"

	"connectrpc.com/connect/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/verdict"
)

type authorizeCall = call[*ledgerv1.AuthorizeRequest, ledgerv1.AuthorizeResponse]

var authorize = method[*ledgerv1.AuthorizeRequest, ledgerv1.AuthorizeResponse]{
	name:     "Authorize",
	validate: validateAuthorize,
	verify:   verifyAuthorizes,
	check:    checkAuthorize,
	finish:   finishAuthorize,
	outcome: func(c *authorizeCall) outcomeKey {
		return outcomeKey{c.req.Recipient, c.resp.Outcome, c.resp.Reason}
	},
}

// Authorize implements the LedgerService.
func (s *Server) Authorize(ctx context.Context, req *ledgerv1.AuthorizeRequest) (*ledgerv1.AuthorizeResponse, error) {
	return authorize.one(ctx, s, req)
}

// AuthorizeBatch implements the LedgerService.
func (s *Server) AuthorizeBatch(ctx context.Context, req *ledgerv1.AuthorizeBatchRequest) (*ledgerv1.AuthorizeBatchResponse, error) {
	calls, err := authorize.many(ctx, s, req.Calls)
	return &ledgerv1.AuthorizeBatchResponse{Results: results(calls, func(to *ledgerv1.AuthorizeResult, c *authorizeCall) {
		to.Response, to.Error = c.result()
	})}, err
}

func validateAuthorize(req *ledgerv1.AuthorizeRequest) error {
	switch {
	case req.MessageJson == "":
		return errors.New("messageJson is missing or empty; give the message's JSON text, as a string")
	case len(req.MessageJson) > limit.MessageBytes:
		return &limit.Error{What: "the message", Max: limit.MessageBytes, Unit: "bytes"}
	case len(req.Purpose) > limit.NameBytes:
		return limit.Name("purpose", req.Purpose)
	}
	return limit.Name("recipient", req.Recipient)
}

// verifyingReceiver returns the call's receiver, if the caller may have the ledger verify for it.
func verifyingReceiver(sess session, c *authorizeCall) (*fsm.Receiver, *connect.Error) {
	receiver, denied := sess.receiver(c.req.Recipient)
	if denied == nil && receiver.Profile == envelope.External {
		return nil, connect.Errorf(connect.CodeFailedPrecondition, "receiver %q has the external profile: it verifies for itself and calls Consume", receiver.Recipient)
	}
	return receiver, denied
}

func verifyAuthorizes(sess session, calls []*authorizeCall) {
	all := make([]envelope.Verification, 0, len(calls))
	for _, c := range calls {
		if c.receiver, c.err = verifyingReceiver(sess, c); c.err == nil {
			all = append(all, envelope.Verification{
				Receiver: &c.receiver.Receiver, Message: []byte(c.req.MessageJson), Extensions: c.req.Extensions, Purpose: c.req.Purpose,
			})
			c.verified = &all[len(all)-1]
		}
	}
	envelope.VerifyAll(all)
}

func checkAuthorize(sess session, c *authorizeCall, batch *fsm.Batch) *connect.Error {
	if c.err != nil {
		return c.err
	}
	receiver, v, err := c.receiver, &c.verified.Verdict, c.verified.Err
	if err != nil {
		return badRequest(err)
	}
	verdict.Fill(&c.resp, &receiver.Receiver, v)
	if !v.Signed {
		return nil
	}
	claims := &v.Claims
	record := &ledgerv1.Record{
		Principal: sess.token.Name, Subject: &ledgerv1.Subject{MessageId: claims.MessageID},
		Recipient: receiver.Recipient, Profile: string(receiver.Profile),
		Caller: claims.Caller, Issuer: claims.Issuer, KeyThumbprint: v.KeyThumbprint, Purpose: claims.Purpose,
		Digest: string(hex.AppendEncode(append(make([]byte, 0, 71), "sha256:"...), claims.Digest[:])),
	}
	if v.Outcome == envelope.Authorized {
		record.Envelope, record.Labels, c.subject = string(v.Envelope), v.Labels, record.Subject
		err = batch.Authorize(sess.admin.Revision, fsm.Spend{
			Slot: receiver.Slot, Key: fsm.EnvelopeKey(claims), Tag: fsm.AttemptTag(c.attempt, claims.Digest[:]),
			IssuedAt: claims.IssuedAt, ValidUntil: claims.ValidUntil,
		}, record)
	} else {
		record.Reason = string(v.Reason)
		err = batch.Refuse(sess.admin.Revision, receiver.Slot, record)
	}
	if err != nil {
		return coded(err)
	}
	return nil
}

func finishAuthorize(c *authorizeCall, result *fsm.Result) {
	resp := &c.resp
	if resp.Outcome != string(envelope.Authorized) {
		return // the command only noted the refusal
	}
	if result.Code == fsm.Refused {
		verdict.Reject(resp, result.Reason, result.Detail)
	}
	if result.Code == fsm.Done || result.Reason == envelope.Replayed {
		resp.Position = &result.Position
		resp.Labels, resp.Incomplete, resp.Ambiguous = result.Taint.Labels, result.Taint.Incomplete, result.Taint.Ambiguous
	}
}
