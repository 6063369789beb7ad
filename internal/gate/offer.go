package gate

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/replay-ledger/ledgerd/internal/inbound"
)

// The gate reads the agent's card this often, and sooner while the agent is down.
const (
	offerAge   = 30 * time.Second
	offerRetry = time.Second
)

// watchOffer keeps track of what the agent would refuse, so that such a call costs no envelope.
func (g *Gate) watchOffer(ctx context.Context, reached bool) {
	for {
		wait := offerRetry
		if reached {
			wait = offerAge
		}
		select {
		case <-time.After(wait):
			reached = g.fetchOffer(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (g *Gate) fetchOffer(ctx context.Context) (reached bool) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var offer *inbound.Offer
	defer func() { g.offer.Store(offer) }()
	conn, err := g.upstream.connect(ctx)
	if err != nil {
		return false
	}
	defer conn.Close()
	if c, err := fetchCard(ctx, conn, g.upstream.origin.String()); err != nil {
		g.log.Debug("cannot read the agent's card", "error", err)
	} else {
		offer = c.offer()
	}
	return true
}

func fetchCard(ctx context.Context, conn *http.ClientConn, origin string) (*card, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, origin+"/.well-known/agent-card.json", nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("A2A-Version", inbound.Version1) // without it, a server may list only what 0.3 can use
	resp, err := conn.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the agent answered %d", resp.StatusCode)
	}
	text, err := io.ReadAll(io.LimitReader(resp.Body, replyBytes))
	if err != nil {
		return nil, err
	}
	return readCard(bytes.TrimPrefix(text, byteOrderMark))
}

// offer is nil for a card that lists no interface, since no client could go by it.
func (c *card) offer() *inbound.Offer {
	offer := &inbound.Offer{NoStreaming: !c.Capabilities.Streaming, NoPush: !c.Capabilities.PushNotifications}
	for _, text := range c.Capabilities.Extensions {
		if e := extensionOf(text); e.Required {
			offer.Required = append(offer.Required, e.URI)
		}
	}
	for _, e := range c.endpoints() {
		if e.Version == "" || strings.HasPrefix(e.Version, "0.") {
			offer.Interfaces = append(offer.Interfaces, inbound.Interface{Binding: e.binding(), Version: inbound.Version03})
		}
		if !strings.HasPrefix(e.Version, "0.") {
			offer.Interfaces = append(offer.Interfaces, inbound.Interface{Binding: e.binding(), Version: inbound.Version1})
		}
	}
	if offer.Interfaces == nil {
		return nil
	}
	return offer
}
