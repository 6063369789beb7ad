package faults

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
)

const (
	signedRecipient   = "https://signed.test/a2a"
	externalRecipient = "https://external.test/a2a"
	purpose           = "pay"
)

var extensions = []string{envelope.JWS.Defaults().ExtensionURI}

// ticket is something that may be spent once: a signed message, or an external receiver's key.
type ticket struct {
	// id is the message's id or the key.
	id         string
	validUntil time.Time
	// message is nil for a key.
	message []byte
}

func (c *cluster) newKey(lifetime time.Duration) ticket {
	return ticket{id: rand.Text(), validUntil: c.clock.now().Add(lifetime)}
}

func (c *cluster) newMessage(lifetime time.Duration) ticket {
	t := c.newKey(lifetime)
	text := fmt.Appendf(nil, `{"messageId":%q,"role":"ROLE_USER","parts":[{"text":"pay"}]}`, t.id)
	var err error
	t.message, err = c.signer.SignMessage(text, "", envelope.Claims{
		Caller: "agent://sender", Recipient: signedRecipient, Purpose: purpose,
		IssuedAt: t.validUntil.Add(-lifetime), ValidUntil: t.validUntil,
	})
	if err != nil {
		panic(err) // the message and claims above are well formed
	}
	return t
}

func (t ticket) subject() *ledgerv1.Subject { return &ledgerv1.Subject{MessageId: t.id} }

func newAttempt() []byte { return []byte(rand.Text()[:16]) }

// verdict is the answer to an attempt to spend a ticket.
type verdict struct {
	// reason is empty for a win.
	reason envelope.Reason
	// position is that of the winning record, or 0 if the answer names none.
	position uint64
}

func (v verdict) won() bool { return v.reason == "" }

func verdictOf(resp *ledgerv1.AuthorizeResponse) verdict {
	v := verdict{envelope.Reason(resp.GetReason()), resp.GetPosition()}
	if v.won() && resp.GetOutcome() != string(envelope.Authorized) {
		v.reason = envelope.Reason(resp.GetOutcome())
	}
	return v
}

// spend makes one call to one node.
func (n *node) spend(ctx context.Context, t ticket, attempt []byte) (verdict, error) {
	if t.message == nil {
		resp, err := n.ledger.Consume(ctx, &ledgerv1.ConsumeRequest{
			Recipient: externalRecipient, Key: t.id, ExpiresAt: timestamppb.New(t.validUntil), AttemptId: attempt,
		})
		return verdict{reason: envelope.Reason(resp.GetReason())}, err
	}
	resp, err := n.ledger.Authorize(ctx, &ledgerv1.AuthorizeRequest{
		Recipient: signedRecipient, MessageJson: string(t.message), Extensions: extensions, AttemptId: attempt,
	})
	return verdictOf(resp), err
}

// spend makes one call through the Go client, which tries again by itself.
func (c *cluster) spend(ctx context.Context, t ticket) (verdict, error) {
	var (
		resp *ledgerv1.AuthorizeResponse
		err  error
	)
	if t.message == nil {
		err = c.client.Consume(ctx, client.Key{Recipient: externalRecipient, Key: t.id, ExpiresAt: t.validUntil})
	} else {
		resp, err = c.client.Authorize(ctx, client.Request{Recipient: signedRecipient, Message: t.message, Extensions: extensions})
	}
	if refusal, ok := errors.AsType[*client.Refusal](err); ok {
		if refusal.Answer != nil {
			return verdictOf(refusal.Answer), nil
		}
		return verdict{reason: refusal.Reason}, nil
	}
	return verdict{position: resp.GetPosition()}, err
}
