package interop

import (
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2aclient"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/grpc"

	"github.com/replay-ledger/ledgerd/client/a2a/issuer"
	"github.com/replay-ledger/ledgerd/client/a2a/sender"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

// A crookedIssuer signs something other than what it is asked for.
type crookedIssuer struct {
	issuer.Local
	change func(*issuer.Request)
}

func (c crookedIssuer) Issue(ctx context.Context, r issuer.Request) ([]byte, error) {
	c.change(&r)
	return c.Local.Issue(ctx, r)
}

func TestConformanceOverGRPC(t *testing.T) {
	for _, profile := range []envelope.Profile{envelope.JWS, envelope.AgentGuild} {
		for mode, stream := range map[string]bool{"plain": false, "streaming": true} {
			t.Run(string(profile)+" "+mode, func(t *testing.T) {
				t.Parallel()
				conformOverGRPC(t, profile, order{Stream: stream, MessageID: rand.Text(), Text: "two crates, café 😀"})
			})
		}
	}
}

func conformOverGRPC(t *testing.T, profile envelope.Profile, o order) {
	l := ledgertest.New(t, ledgertest.Receiver{Profile: profile, Capacity: 1})
	agent, local := startGRPCAgent(t, l), issuer.Local{Key: l.Key, Caller: ledgertest.Caller}
	signing := func(from sender.Issuer) a2aclient.FactoryOption {
		return sender.Sender{Issuer: from, Purpose: ledgertest.Purpose, Attempts: 2, Pins: map[string]string{agent.target: ledgertest.Recipient}}.GRPC(plaintext)
	}
	for want, from := range map[string]sender.Issuer{
		"payload_mismatch": crookedIssuer{local, func(r *issuer.Request) { r.Digest[0]++ }},
		"wrong_message_id": crookedIssuer{local, func(r *issuer.Request) { r.MessageID = "other" }},
		"wrong_recipient":  crookedIssuer{local, func(r *issuer.Request) { r.Recipient = "https://other.test" }},
		"expired":          crookedIssuer{local, func(r *issuer.Request) { r.Lifetime = time.Microsecond }},
		"untrusted_issuer": issuer.Local{Key: must(envelope.GenerateKey(envelope.Ed25519, "")), Caller: ledgertest.Caller},
	} {
		wantVerdict(t, o.sendTo(t.Context(), agent.card, signing(from)), want)
	}
	for want, activate := range map[string][]string{"extension_required": nil, "envelope_required": {profile.Defaults().ExtensionURI}} {
		bare := o
		bare.Activate = activate
		wantError(t, bare.sendTo(t.Context(), agent.card, a2agrpc.WithGRPCTransport(plaintext)), want)
	}
	wantAnswer(t, o, o.sendTo(t.Context(), agent.card, signing(local)))
	wantVerdict(t, o.sendTo(t.Context(), agent.card, signing(local)), "replayed")
	o.MessageID = "one too many"
	wantVerdict(t, o.sendTo(t.Context(), agent.card, signing(local)), "unavailable")
	if runs := agent.runs.Load(); runs != 1 {
		t.Errorf("the agent ran %d times; want once", runs)
	}
}

func TestAMissingEchoOverGRPC(t *testing.T) {
	// These answer before the receiver is reached.
	reply := &a2apb.Message{MessageId: "reply", Role: a2apb.Role_ROLE_AGENT}
	l := ledgertest.New(t)
	agent := startGRPCAgent(t, l,
		grpc.UnaryInterceptor(func(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) {
			return &a2apb.SendMessageResponse{Payload: &a2apb.SendMessageResponse_Message{Message: reply}}, nil
		}),
		grpc.StreamInterceptor(func(_ any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, _ grpc.StreamHandler) error {
			return stream.SendMsg(&a2apb.StreamResponse{Payload: &a2apb.StreamResponse_Message{Message: reply}})
		}))
	s := sender.Sender{
		Issuer: issuer.Local{Key: l.Key, Caller: ledgertest.Caller}, Purpose: ledgertest.Purpose, Pins: map[string]string{agent.target: ledgertest.Recipient},
	}
	for _, stream := range []bool{false, true} {
		wantVerdict(t, order{Stream: stream, MessageID: "m", Text: "hello"}.sendTo(t.Context(), agent.card, s.GRPC(plaintext)), "no_echo")
	}
}
