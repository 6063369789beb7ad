package sender

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/replay-ledger/ledgerd/envelope"
)

var (
	// ErrNotOffered means that a card does not list the extension. Nothing was sent.
	ErrNotOffered = errors.New("the agent's card does not offer authorization envelopes")
	// ErrUntrustedCard means that a card asks for what the sender will not sign. Nothing was sent,
	// to the agent or to any issuer.
	ErrUntrustedCard = errors.New("the agent's card gets no envelope")
	// ErrRedirected means that the agent pointed elsewhere. Nothing was sent there.
	ErrRedirected = errors.New("the agent answered with a redirect, which a sender does not follow")
	// ErrNoEcho means that the agent answered without confirming the extension. It may have acted on
	// the message, without checking the envelope.
	ErrNoEcho = errors.New("the agent did not confirm the extension")
	// ErrUnavailable means that no attempt brought a verdict. The envelope may have been spent, so
	// send the same message again, never one with a new id.
	ErrUnavailable = errors.New("the agent is unavailable")
)

// A Refusal is a receiver's verdict against a message. Sending it again will not help.
type Refusal struct {
	Outcome envelope.Outcome
	Reason  envelope.Reason
	Detail  string
	// Extension is the extension's URI, and Acquisition says where the receiver would have senders
	// get envelopes.
	Extension, Acquisition string
	// Position and IdempotencyKey are set for a replay. They name the authorization that won.
	Position       uint64
	IdempotencyKey string
}

// Error quotes what the receiver wrote.
func (r *Refusal) Error() string {
	if r.Reason == "" {
		return fmt.Sprintf("the agent refused the message with %q: %q", r.Outcome, r.Detail)
	}
	return fmt.Sprintf("the agent refused the message as %q: %q", r.Reason, r.Detail)
}

// readRefusal returns nil if an error's members are not those of a refusal.
func readRefusal(members map[string]string) *Refusal {
	if members["outcome"] == "" || members["extension"] == "" {
		return nil
	}
	position, _ := strconv.ParseUint(members["position"], 10, 64)
	return &Refusal{
		Outcome: envelope.Outcome(members["outcome"]), Reason: envelope.Reason(members["reason"]), Detail: members["detail"],
		Extension: members["extension"], Acquisition: members["acquisition"],
		Position: position, IdempotencyKey: members["idempotencyKey"],
	}
}

// An outage is an attempt that is worth repeating. It hides its cause from errors.As, since a2a-go
// would replace any error that holds a gRPC status.
type outage struct {
	cause      string
	retryAfter time.Duration
}

func (o *outage) Error() string { return ErrUnavailable.Error() + ": " + o.cause }
func (o *outage) Unwrap() error { return ErrUnavailable }
