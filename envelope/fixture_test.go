package envelope_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/envelope"
)

const (
	recipient = "https://orders.example/a2a"
	caller    = "agent://buyer"
	purpose   = "place-order"
	issuerID  = "https://issuer.example"
	// content must never show in a detail.
	content = "CONFIDENTIAL"
	order   = `{"messageId":"m-1","role":"ROLE_USER","parts":[{"text":"CONFIDENTIAL: ship order 17"}]}`
)

var (
	noon       = time.Date(2027, 1, 15, 12, 0, 0, 0, time.UTC)
	testSecret = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{7}, ed25519.SeedSize))
	b64        = base64.RawURLEncoding.EncodeToString
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

// A fixture is a signer, and a receiver that trusts it.
type fixture struct {
	signer   *envelope.Signer
	receiver *envelope.Receiver
}

func newFixture(t testing.TB, profile envelope.Profile, algorithm envelope.Algorithm) fixture {
	key, err := envelope.NewPrivateKey(testSecret, "k1")
	if algorithm != envelope.Ed25519 {
		key, err = envelope.GenerateKey(algorithm, "k1")
	}
	check(t, err)
	issuer, err := envelope.NewIssuer(issuerID, key.Public().JWK())
	if profile == envelope.AgentGuild {
		issuer, err = envelope.NewIssuer(key.Public().DID())
	}
	check(t, err)
	receiver := &envelope.Receiver{
		Recipient:   recipient,
		Profile:     profile,
		Issuers:     map[string]*envelope.Issuer{issuer.ID(): issuer},
		Purposes:    []string{"cancel-order", purpose},
		DenyCallers: map[string]bool{"agent://stolen": true},
	}
	receiver.SetDefaults()
	return fixture{&envelope.Signer{Key: key, Issuer: issuer.ID(), Profile: profile}, receiver}
}

var kinds = []struct {
	name      string
	profile   envelope.Profile
	algorithm envelope.Algorithm
}{
	{"jws-Ed25519", envelope.JWS, envelope.Ed25519},
	{"jws-ES256", envelope.JWS, envelope.ES256},
	{"agent-guild", envelope.AgentGuild, envelope.Ed25519},
}

func forEachKind(t *testing.T, test func(*testing.T, fixture)) {
	for _, kind := range kinds {
		t.Run(kind.name, func(t *testing.T) { test(t, newFixture(t, kind.profile, kind.algorithm)) })
	}
}

func goodClaims() envelope.Claims {
	return envelope.Claims{Caller: caller, Recipient: recipient, Purpose: purpose, Nonce: "n-1", IssuedAt: noon, ValidUntil: noon.Add(5 * time.Minute)}
}

func (f fixture) sign(t testing.TB, message string, claims envelope.Claims) string {
	t.Helper()
	signed, err := f.signer.SignMessage([]byte(message), "", claims)
	check(t, err)
	return string(signed)
}

func (f fixture) attach(t testing.TB, message, value string) string {
	t.Helper()
	attached, err := envelope.Attach([]byte(message), f.receiver.MetadataKey, []byte(value))
	check(t, err)
	return string(attached)
}

func (f fixture) header() []string { return []string{f.receiver.ExtensionURI} }

func (f fixture) judge(t testing.TB, message string) envelope.Verdict {
	t.Helper()
	return judge(t, f.receiver, message, f.header(), "", noon)
}

// judge does what a receiver must, short of the replay check.
func judge(t testing.TB, r *envelope.Receiver, message string, header []string, purpose string, now time.Time) envelope.Verdict {
	t.Helper()
	v, err := r.Verify([]byte(message), header, purpose)
	check(t, err)
	if v.Outcome == envelope.Authorized {
		if reason := envelope.CheckTime(v.Claims.IssuedAt, v.Claims.ValidUntil, now, r.MaxLifetime); reason != "" {
			v.Outcome, v.Reason = envelope.EnvelopeRejected, reason
			v.Detail = envelope.ExplainTime(reason, v.Claims.IssuedAt, v.Claims.ValidUntil, now, r.MaxLifetime)
		}
	}
	if strings.Contains(v.Detail, content) || len(v.Detail) > 4096 {
		t.Errorf("the detail quotes the message, or is not clipped: %.300s", v.Detail)
	}
	return v
}

// want checks a verdict's reason, where "" is authorized, and some words of its detail.
func want(t testing.TB, v envelope.Verdict, reason envelope.Reason, words ...string) {
	t.Helper()
	outcome := envelope.EnvelopeRejected
	if reason == "" {
		outcome = envelope.Authorized
	}
	if v.Outcome != outcome || v.Reason != reason {
		t.Errorf("got %s %s (%s), want %s %s", v.Outcome, v.Reason, v.Detail, outcome, reason)
	}
	for _, word := range words {
		if !strings.Contains(v.Detail, word) {
			t.Errorf("the detail %q lacks %q", v.Detail, word)
		}
	}
}

// replace edits a text, and fails if there was nothing to edit.
func replace(t testing.TB, text, old, with string) string {
	t.Helper()
	if !strings.Contains(text, old) {
		t.Fatalf("no %s in %s", old, text)
	}
	return strings.Replace(text, old, with, 1)
}
