package interop

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/replay-ledger/ledgerd/client/a2a/issuer"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/ledgertest"
	"github.com/replay-ledger/ledgerd/taint"
)

type envelopeVectors struct {
	Digests   []struct{ Name, MetadataKey, Message, Canonical, Digest string }
	GRPC      []struct{ Name, Protobuf, Digest string }
	Receivers map[string]vectorReceiver
	Cases     []struct {
		Name, Receiver, Message string
		Now                     time.Time
		Extensions              []string
		Outcome                 envelope.Outcome
		Reason                  envelope.Reason
	}
}

type vectorReceiver struct {
	Profile                                               envelope.Profile
	Recipient, ExtensionURI, MetadataKey, ContextProtocol string
	Purposes, DenyCallers                                 []string
	MaxLifetimeSeconds                                    int
	Issuers                                               []struct {
		ID   string
		Keys []envelope.JWK
	}
}

func (v vectorReceiver) verifier() *envelope.Receiver {
	r := &envelope.Receiver{
		Profile: v.Profile, Recipient: v.Recipient, Purposes: v.Purposes, MaxLifetime: time.Duration(v.MaxLifetimeSeconds) * time.Second,
		ExtensionURI: v.ExtensionURI, MetadataKey: v.MetadataKey, ContextProtocol: v.ContextProtocol,
		Issuers: map[string]*envelope.Issuer{}, DenyCallers: map[string]bool{},
	}
	for _, i := range v.Issuers {
		r.Issuers[i.ID] = must(envelope.NewIssuer(i.ID, i.Keys...))
	}
	for _, caller := range v.DenyCallers {
		r.DenyCallers[caller] = true
	}
	return r
}

func readVectors[T any](t *testing.T, name string) (vectors T) {
	ok(t, json.Unmarshal(must(os.ReadFile("../../docs/spec/vectors/"+name)), &vectors))
	return vectors
}

// A running ledger keeps its own clock, so a map stands in for it here, with the ledger's keys.
func TestEnvelopeVectors(t *testing.T) {
	vectors, spent := readVectors[envelopeVectors](t, "authorization-envelope.json"), map[fsm.Key]bool{}
	for _, c := range vectors.Cases {
		receiver := vectors.Receivers[c.Receiver].verifier()
		got := must(receiver.Verify([]byte(c.Message), c.Extensions, ""))
		if got.Outcome == envelope.Authorized {
			key := fsm.EnvelopeKey(&got.Claims)
			if got.Reason = envelope.CheckTime(got.Claims.IssuedAt, got.Claims.ValidUntil, c.Now, receiver.MaxLifetime); got.Reason == "" && spent[key] {
				got.Reason = envelope.Replayed
			}
			if got.Reason == "" {
				spent[key] = true
			} else {
				got.Outcome = envelope.EnvelopeRejected
			}
		}
		if got.Outcome != c.Outcome || got.Reason != c.Reason {
			t.Errorf("%s, %s: got %s %s (%s); want %s %s", c.Receiver, c.Name, got.Outcome, got.Reason, got.Detail, c.Outcome, c.Reason)
		}
	}
	for _, c := range vectors.Digests {
		canonical, digest := must(envelope.Canonical([]byte(c.Message), c.MetadataKey)), must(envelope.Digest([]byte(c.Message), c.MetadataKey))
		if string(canonical) != c.Canonical || fmt.Sprintf("sha256:%x", digest) != c.Digest {
			t.Errorf("%s: got %s and %x; want %s and %s", c.Name, canonical, digest, c.Canonical, c.Digest)
		}
	}
	if len(spent) == 0 || len(vectors.Digests) == 0 {
		t.Error("the file has no cases, or no digests")
	}
}

// Each message is signed for the vector's digest, and sent to a protected gRPC server.
func TestGRPCVectors(t *testing.T) {
	vectors := readVectors[envelopeVectors](t, "authorization-envelope.json").GRPC
	l := ledgertest.New(t)
	agent := startGRPCAgent(t, l)
	conn := must(grpc.NewClient(agent.target, plaintext))
	defer conn.Close()
	ctx := metadata.AppendToOutgoingContext(t.Context(), "a2a-version", "1.0", "a2a-extensions", jws.ExtensionURI)
	for _, c := range vectors {
		// One that must be refused is signed as a receiver that dropped unknown fields would see it.
		digest, want := c.Digest, codes.OK
		if digest == "" {
			digest, want = vectors[0].Digest, codes.InvalidArgument
		}
		message, sealed := new(a2apb.Message), ""
		ok(t, proto.Unmarshal(must(hex.DecodeString(c.Protobuf)), message))
		ok(t, json.Unmarshal(must(issuer.Local{Key: l.Key, Caller: c.Name}.Issue(ctx, issuer.Request{
			Recipient: ledgertest.Recipient, Purpose: ledgertest.Purpose, MessageID: message.MessageId,
			Digest: [32]byte(must(hex.DecodeString(digest[len("sha256:"):]))),
		})), &sealed))
		message.Metadata = must(structpb.NewStruct(map[string]any{jws.MetadataKey: sealed}))
		if _, err := a2apb.NewA2AServiceClient(conn).SendMessage(ctx, &a2apb.SendMessageRequest{Message: message}); status.Code(err) != want {
			t.Errorf("%s: got %v; want %s", c.Name, err, want)
		}
	}
	if runs := agent.runs.Load(); runs != 2 {
		t.Errorf("the agent ran %d times; want 2", runs)
	}
}

func TestTaintVectors(t *testing.T) {
	vectors := readVectors[struct {
		Cases []struct {
			Name, Object string
			Labels       []string
		}
	}](t, "data-taint.json")
	for _, c := range vectors.Cases {
		if got := taint.FromJSON([]byte(c.Object)); !slices.Equal(got, c.Labels) {
			t.Errorf("%s: got %q; want %q", c.Name, got, c.Labels)
		}
	}
	if len(vectors.Cases) == 0 {
		t.Error("the file has no cases")
	}
}
