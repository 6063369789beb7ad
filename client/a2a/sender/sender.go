// Package sender makes an a2a-go client attach an authorization envelope to every message:
//
//	s := sender.Sender{Issuer: issuer.Local{Key: key, Caller: "agent://buyer"}, Purpose: "place-order"}
//	client, err := a2aclient.NewFromCard(ctx, card, s.Options()...)
//
// It signs below the SDK's encoder, so the digest is that of the bytes which are really sent. It
// does not talk to the ledger.
package sender

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/replay-ledger/ledgerd/client/a2a/issuer"
)

// An Issuer is an [issuer.Local], an [*issuer.Remote], or an adapter for some other source.
type Issuer interface {
	// Issue returns an envelope as a JSON value.
	Issue(context.Context, issuer.Request) ([]byte, error)
	// AcquisitionURL is how a card names this issuer, or "" if none can.
	AcquisitionURL() string
}

// DefaultAttempts is how often a message is sent before the call fails with [ErrUnavailable].
const DefaultAttempts = 4

// A Sender is what an agent is willing to sign. One may serve clients of many agents.
type Sender struct {
	Issuer Issuer
	// Purpose is required. A card may rule it out, but never chooses it.
	Purpose string
	// Pins maps an origin, or the exact URL of an endpoint (host:port for gRPC), to the one recipient
	// that may be signed for there. At an origin with no pins, a card's recipient must be a URL of
	// that origin.
	Pins map[string]string
	// OtherIssuers are acquisition URLs that a card may name although they are not Issuer's, for
	// receivers that pin several issuers. They are never contacted.
	OtherIssuers []string

	// Lifetime is the issuer's choice when it is zero.
	Lifetime time.Duration
	// Attempts is DefaultAttempts when it is zero.
	Attempts int
	// HTTPClient carries JSON-RPC and REST. Give it here: an option such as
	// a2aclient.WithJSONRPCTransport would replace the transport that signs.
	HTTPClient *http.Client
}

// sdkTimeout is what a2a-go gives a request when it is handed no HTTP client.
const sdkTimeout = 3 * time.Minute

// Options returns the client options for JSON-RPC and REST, in A2A 1.0 and 0.3. Making a client
// fails with [ErrNotOffered] or [ErrUntrustedCard] if its card should get no envelope.
func (s Sender) Options() []a2aclient.FactoryOption {
	return []a2aclient.FactoryOption{
		s.overHTTP(a2a.Version, a2a.TransportProtocolJSONRPC, func(u *url.URL, c *http.Client) (a2aclient.Transport, error) {
			return a2aclient.NewJSONRPCTransport(u.String(), c), nil
		}),
		s.overHTTP(a2a.Version, a2a.TransportProtocolHTTPJSON, func(u *url.URL, c *http.Client) (a2aclient.Transport, error) {
			return a2aclient.NewRESTTransport(u, c), nil
		}),
		s.overHTTP(a2av0.Version, a2a.TransportProtocolJSONRPC, func(u *url.URL, c *http.Client) (a2aclient.Transport, error) {
			return a2av0.NewJSONRPCTransport(a2av0.JSONRPCTransportConfig{URL: u.String(), Client: c}), nil
		}),
		s.overHTTP(a2av0.Version, a2a.TransportProtocolHTTPJSON, func(u *url.URL, c *http.Client) (a2aclient.Transport, error) {
			return a2av0.NewRESTTransport(a2av0.RESTTransportConfig{URL: u.String(), Client: c})
		}),
	}
}

func (s Sender) overHTTP(version a2a.ProtocolVersion, binding a2a.TransportProtocol, open func(*url.URL, *http.Client) (a2aclient.Transport, error)) a2aclient.FactoryOption {
	return s.option(version, binding, func(t *terms, endpoint string) (a2aclient.Transport, error) {
		u, err := url.Parse(endpoint)
		if err != nil {
			return nil, err
		}
		client := *cmp.Or(s.HTTPClient, &http.Client{Timeout: sdkTimeout})
		client.Transport = &roundTripper{
			terms: t, next: cmp.Or(client.Transport, http.DefaultTransport), jsonRPC: binding == a2a.TransportProtocolJSONRPC,
		}
		return open(u, &client)
	})
}

// option registers a transport that is opened only for a card that passes.
func (s Sender) option(version a2a.ProtocolVersion, binding a2a.TransportProtocol, open func(t *terms, endpoint string) (a2aclient.Transport, error)) a2aclient.FactoryOption {
	create := func(_ context.Context, card *a2a.AgentCard, iface *a2a.AgentInterface) (a2aclient.Transport, error) {
		if s.Issuer == nil || s.Purpose == "" {
			return nil, errors.New("a sender needs both Issuer and Purpose")
		}
		t, err := s.agree(card, iface)
		if err != nil {
			return nil, err
		}
		if t.header = a2a.SvcParamExtensions; version == a2av0.Version {
			t.header = "X-" + t.header
		}
		inner, err := open(t, iface.URL)
		if err != nil {
			return nil, err
		}
		return &transport{Transport: inner, attempts: cmp.Or(s.Attempts, DefaultAttempts)}, nil
	}
	return a2aclient.WithCompatTransport(version, binding, a2aclient.TransportFactoryFn(create))
}
