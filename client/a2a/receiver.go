// Package ledgera2a protects an agent that is built on a2a-go. A [Receiver] lets each message reach
// the executor only with a valid authorization envelope, and only once across all replicas.
// [Receiver.Executor] and [Track] carry data taint labels from an executor's inputs to its outputs.
//
// Subpackage grpc protects a gRPC server, and subpackage sender is the other end.
package ledgera2a

import (
	"context"
	"log/slog"
	"net/http"
	"reflect"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/inbound"
)

// Config describes a receiver. Only Ledger and Recipient are needed.
type Config struct {
	// Ledger has a token with the receiver role for Recipient.
	Ledger    *client.Client
	Recipient string
	// Card, if set, is the agent's card. NewReceiver adds both extensions to it, and a message that
	// asks for what the card does not offer is refused before its envelope is spent.
	Card *a2a.AgentCard
	// Required marks the envelope extension as required on the card. Envelopes are demanded either
	// way; with this, an SDK that enforces its card demands the header on every other call too.
	Required bool
	// Purpose, if set, demands this one out of those that the policy allows.
	Purpose string
	// RefuseLabels turns away messages that have one of these labels, or whose labels are not fully
	// known. The tasks that a message names count too, so it needs [Receiver.Executor] to record
	// them. To gate one tool and not the whole agent, use [Guard].
	RefuseLabels []string
	// OpenPaths are exact paths, such as "/healthz", that a GET may reach though it is no A2A call.
	OpenPaths []string
	// Observe refuses nothing. It logs and counts what would be refused, for a rollout.
	Observe bool
	// Logger defaults to slog's.
	Logger *slog.Logger
}

// Receiver judges the requests to one recipient.
type Receiver inbound.Receiver

func (r *Receiver) core() *inbound.Receiver { return (*inbound.Receiver)(r) }

// NewReceiver reads the recipient's policy from the ledger, and returns its receiver.
func NewReceiver(ctx context.Context, config Config) (*Receiver, error) {
	offer := offerOf(config.Card)
	core, err := inbound.New(ctx, inbound.Config{
		Ledger: config.Ledger, Recipient: config.Recipient, Purpose: config.Purpose,
		RefuseLabels: config.RefuseLabels, OpenPaths: config.OpenPaths,
		Required: config.Required, Observe: config.Observe, Logger: config.Logger,
		Offer: func() *inbound.Offer { return offer },
	})
	if err != nil {
		return nil, err
	}
	r := (*Receiver)(core)
	if config.Card != nil {
		r.Advertise(ctx, config.Card)
	}
	return r, nil
}

func offerOf(card *a2a.AgentCard) *inbound.Offer {
	if card == nil {
		return nil
	}
	offer := &inbound.Offer{NoStreaming: !card.Capabilities.Streaming, NoPush: !card.Capabilities.PushNotifications}
	for _, extension := range card.Capabilities.Extensions {
		if extension.Required {
			offer.Required = append(offer.Required, extension.URI)
		}
	}
	for _, i := range card.SupportedInterfaces {
		offer.Interfaces = append(offer.Interfaces, inbound.Interface{
			Binding: inbound.Binding(i.ProtocolBinding), Version: inbound.MinorVersion(string(i.ProtocolVersion)),
		})
	}
	return offer
}

// Advertise puts the entries for both extensions on a card, as the policy now stands, in place of
// any that were there. Call it before the card is signed or served.
func (r *Receiver) Advertise(ctx context.Context, card *a2a.AgentCard) {
	list := slices.Clone(card.Capabilities.Extensions)
	for _, e := range r.core().Extensions(ctx) {
		list = slices.DeleteFunc(list, func(old a2a.AgentExtension) bool { return old.URI == e.URI })
		list = append(list, a2a.AgentExtension{URI: e.URI, Description: e.Description, Required: e.Required, Params: e.Params})
	}
	card.Capabilities.Extensions = list
}

// redirectType is that of the handler with which a mux corrects a path.
var redirectType = reflect.TypeOf(http.RedirectHandler("/", http.StatusTemporaryRedirect))

// Protect wraps the SDK's JSON-RPC and REST handlers, of A2A 1.0 or 0.3, or a mux that holds them.
// It passes on messages that the ledger authorized, and A2A calls that carry none. It refuses all
// else.
//
// The envelope is spent before next sees the request, so put authentication and rate limits outside.
func (r *Receiver) Protect(next http.Handler) http.Handler {
	mux, _ := next.(*http.ServeMux)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		req, call := r.core().Read(req)
		if mux != nil && call.Spends() {
			if handler, pattern := mux.Handler(req); pattern == "" || reflect.TypeOf(handler) == redirectType {
				handler.ServeHTTP(w, req) // a wrong path must not cost the envelope
				return
			}
		}
		decision := r.core().Judge(req.Context(), call)
		decision.SetEcho(w.Header())
		if decision.Refusal != nil {
			call.Refuse(w, decision.Refusal)
			return
		}
		call.SplitExtensions(req.Header)
		next.ServeHTTP(w, req.WithContext(inbound.WithVerdict(req.Context(), decision.Verdict)))
	})
}

// Counts returns how many messages were "authorized", and how many requests were refused, or in
// observe mode would have been, under keys such as "envelope_rejected/replayed".
func (r *Receiver) Counts() map[string]uint64 { return r.core().Counts() }
