package sender

import (
	"context"
	"fmt"

	"github.com/replay-ledger/ledgerd/client/a2a/issuer"
	"github.com/replay-ledger/ledgerd/envelope"
)

// terms are what a sender agreed to sign for one endpoint.
type terms struct {
	issuer Issuer
	// request lacks only the message's id and digest.
	request     issuer.Request
	uri         string
	metadataKey string
	// header is the protocol version's spelling of A2A-Extensions.
	header string
}

// A delivery is one message on its way. It travels in the context, from the transport that retries
// to the binding that sees the bytes, so that every attempt carries the same envelope.
type delivery struct {
	envelope []byte
	// body is the signed request, for the HTTP bindings.
	body []byte
}

type deliveryKey struct{}

// deliveryIn returns nil for a call that carries no message.
func deliveryIn(ctx context.Context) *delivery {
	d, _ := ctx.Value(deliveryKey{}).(*delivery)
	return d
}

// envelopeFor returns the delivery's envelope, and asks the issuer if it has none yet.
func (t *terms) envelopeFor(ctx context.Context, d *delivery, message []byte) (_ []byte, err error) {
	if d.envelope != nil {
		return d.envelope, nil
	}
	request := t.request
	if request.MessageID, err = envelope.MessageID(message); err != nil {
		return nil, err
	}
	if request.Digest, err = envelope.Digest(message, t.metadataKey); err != nil {
		return nil, err
	}
	// The issuer may itself be an agent, whose calls are no part of this delivery.
	issued, err := t.issuer.Issue(context.WithValue(ctx, deliveryKey{}, nil), request)
	if err != nil {
		return nil, fmt.Errorf("getting an envelope: %w", err)
	}
	d.envelope = issued
	return issued, nil
}

func (t *terms) checkEcho(headerLines []string) error {
	if !envelope.Activated(headerLines, t.uri) {
		return fmt.Errorf("%w: its %s header does not list %s", ErrNoEcho, t.header, t.uri)
	}
	return nil
}
