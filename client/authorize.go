package client

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"connectrpc.com/connect/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/rpc"
)

// Request is a message that a receiver has been sent.
type Request struct {
	Recipient string
	// Message is the A2A Message exactly as it was on the wire. Decoding it and encoding it again
	// would change its digest.
	Message []byte
	// Extensions are the lines of the A2A-Extensions header.
	Extensions []string
	// Purpose, if set, demands this one out of those that the policy allows.
	Purpose string
}

// Refusal is the error for a message or key that the ledger turned away. Asking again will not help.
type Refusal struct {
	// Outcome is "extension_required", "envelope_required", "envelope_rejected" or, for Consume, "refused".
	Outcome envelope.Outcome
	Reason  envelope.Reason
	Detail  string
	// Answer is all that Authorize said. For a replay it has the winning position and idempotency key.
	Answer *ledgerv1.AuthorizeResponse
}

func (r *Refusal) Error() string {
	if r.Reason == "" {
		return fmt.Sprintf("%s: %s", r.Outcome, r.Detail)
	}
	return fmt.Sprintf("%s (%s): %s", r.Outcome, r.Reason, r.Detail)
}

// Authorize has the ledger verify a message's envelope and spend it. It returns an answer only if
// this call is the one that may act on the message. Otherwise the error is a *Refusal, or a
// *connect.Error if there was no verdict.
func (c *Client) Authorize(ctx context.Context, r Request) (*ledgerv1.AuthorizeResponse, error) {
	if len(r.Message) > limit.MessageBytes {
		return nil, rpc.Error(connect.CodeResourceExhausted, &limit.Error{What: "the message", Max: limit.MessageBytes, Unit: "bytes"})
	}
	if err := checkText(r.Recipient, r.Purpose); err != nil {
		return nil, err
	}
	if err := checkLists("the list of extensions", len(r.Extensions)); err != nil {
		return nil, err
	}
	if !utf8.Valid(r.Message) {
		return nil, refusal(&ledgerv1.AuthorizeResponse{
			Outcome: string(envelope.EnvelopeRejected), Reason: string(envelope.Malformed), Detail: "the message is not valid UTF-8", Incomplete: true,
		})
	}
	req := &ledgerv1.AuthorizeRequest{Recipient: r.Recipient, MessageJson: string(r.Message), Purpose: r.Purpose}
	size := len(r.Recipient) + len(r.Message) + len(r.Purpose)
	for _, line := range r.Extensions {
		line = strings.ToValidUTF8(line, "\uFFFD")
		req.Extensions, size = append(req.Extensions, line), size+len(line)+8
	}
	resp, err := c.authorizes.do(ctx, req, size)
	if err != nil {
		return nil, err
	}
	if resp.Outcome != string(envelope.Authorized) {
		return nil, refusal(resp)
	}
	return resp, nil
}

func refusal(resp *ledgerv1.AuthorizeResponse) *Refusal {
	return &Refusal{Outcome: envelope.Outcome(resp.Outcome), Reason: envelope.Reason(resp.Reason), Detail: resp.Detail, Answer: resp}
}

func checkText(names ...string) error {
	for _, name := range names {
		if !utf8.ValidString(name) {
			return connect.NewError(connect.CodeInvalidArgument, "a recipient, purpose or key is not valid UTF-8")
		}
	}
	return nil
}

func (c *Client) sendAuthorizes(ctx context.Context, calls []*ledgerv1.AuthorizeRequest, ids attempts) ([]result[ledgerv1.AuthorizeResponse], error) {
	for i, req := range calls {
		req.AttemptId = ids.of(i)
	}
	resp, err := c.ledger.AuthorizeBatch(ctx, &ledgerv1.AuthorizeBatchRequest{Calls: calls})
	return asResults[ledgerv1.AuthorizeResponse](resp.GetResults()), err
}
