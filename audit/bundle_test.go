package audit_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

func TestABundleShowsTheIssuersSignature(t *testing.T) {
	for _, profile := range []envelope.Profile{envelope.JWS, envelope.AgentGuild} {
		t.Run(string(profile), func(t *testing.T) {
			key, stranger := must(envelope.GenerateKey(envelope.Ed25519, "")), must(envelope.GenerateKey(envelope.Ed25519, ""))
			pinning := func(key *envelope.PrivateKey) *policy.File {
				did := key.Public().DID()
				return &policy.File{Issuers: []policy.Issuer{{ID: did}},
					Receivers: []policy.Receiver{{Recipient: "orders", Profile: profile, Issuers: []string{did}, Purposes: []string{"buy"}}}}
			}
			receiver := must(policy.Compile(pinning(key))).Receiver("orders")
			message := must((&envelope.Signer{Key: key, Profile: profile}).SignMessage([]byte(`{"messageId":"m","parts":[{"text":"pay 5"}]}`), "",
				envelope.Claims{Caller: "agent://buyer", Recipient: "orders", Purpose: "buy", IssuedAt: noon.AsTime(), ValidUntil: noon.AsTime().Add(time.Minute)}))
			verdict := must(receiver.Verify(message, []string{receiver.ExtensionURI}, ""))

			l := newLog(t, "ledger", 1)
			for _, key := range []*envelope.PrivateKey{stranger, key} { // 1 and 2
				l.add(&ledgerv1.Record{Kind: audit.KindAdmin, Action: audit.ActionPolicy, Details: map[string]string{"policy": string(must(json.Marshal(pinning(key))))}})
			}
			for _, caller := range []string{"agent://buyer", "agent://framed"} { // 3 and 4
				l.add(&ledgerv1.Record{Kind: audit.KindAuthorized, Subject: &ledgerv1.Subject{MessageId: "m"}, Caller: caller, Recipient: "orders", Purpose: "buy",
					Issuer: verdict.Claims.Issuer, KeyThumbprint: verdict.KeyThumbprint, Digest: fmt.Sprintf("sha256:%x", verdict.Claims.Digest), Envelope: string(verdict.Envelope)})
			}

			r := l.accepts(l.bundle("m", 2, 3), audit.Options{Message: message})
			if len(r.Records) != 2 || len(r.Authorizations) != 1 || !r.Authorizations[0].MessageMatches || r.Authorizations[0].Caller != "agent://buyer" {
				t.Errorf("%+v", r)
			}
			if r := l.accepts(l.bundle("m", 2, 3), audit.Options{}); r.Authorizations[0].MessageMatches {
				t.Error("a match is reported with no message")
			}
			l.refuses(l.bundle("m", 2, 3), audit.Options{Message: bytes.Replace(message, []byte("pay 5"), []byte("pay 9"), 1)}, "no authorization of this message")
			l.refuses(l.bundle("m", 1, 3), audit.Options{}, "does not hold under the policy")
			l.refuses(l.bundle("m", 3), audit.Options{}, "no policy")
			l.refuses(l.bundle("m", 2, 4), audit.Options{}, "its envelope says")
			l.refuses(l.bundle("m", 0), audit.Options{}, "another subject")
		})
	}
}
