package envelope_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/gowebpki/jcs"

	"github.com/replay-ledger/ledgerd/envelope"
)

// These tests write envelopes out in full and sign them without the package's Signer.

const jwsHeader = `{"alg":"EdDSA","kid":"k1","typ":"a2a-envelope+jws"}`

var (
	orderDigest = fmt.Sprintf("%x", sha256.Sum256([]byte(`{"messageId":"m-1","parts":[{"text":"CONFIDENTIAL: ship order 17"}],"role":"ROLE_USER"}`)))
	jwsPayload  = `{"profile":"jws/v1","issuer":"https://issuer.example","caller":"agent://buyer",
		"recipient":"https://orders.example/a2a","purpose":"place-order","contextProtocol":"a2a-message/jcs-sha256/v1",
		"messageId":"m-1","payloadDigest":"sha256:` + orderDigest + `",
		"nonce":"n-1","issuedAt":"2027-01-15T12:00:00Z","validUntil":"2027-01-15T12:05:00Z"}`
	guildBody = `{"type":"AgentGuildMachineEnvelope","protocol":"agent-guild/machine-envelope/v1","version":1,
		"verification":{"suite":"eddsa-jcs-2022"},"issuer":"ISSUER","sender":{"did":"agent://buyer"},
		"issued_at":"2027-01-15T12:00:00Z","valid_until":"2027-01-15T12:05:00Z",
		"message":{"kind":"place-order","recipient":"https://orders.example/a2a","nonce":"n-1","payload_sha256":"` + orderDigest + `",
		"context":{"protocol":"agent-guild/a2a-message-binding/v1","message_id":"m-1"}}}`
)

func compactJWS(header, payload string) string {
	input := b64([]byte(header)) + "." + b64([]byte(payload))
	return `"` + input + "." + b64(ed25519.Sign(testSecret, []byte(input))) + `"`
}

func sealGuild(body string) string {
	proven, _ := jcs.Transform([]byte(body))
	body = strings.Replace(body, "{", fmt.Sprintf(`{"proof":"%x",`, ed25519.Sign(testSecret, proven)), 1)
	summed, _ := jcs.Transform([]byte(body))
	return strings.Replace(body, "{", fmt.Sprintf(`{"envelope_sha256":"%x",`, sha256.Sum256(summed)), 1)
}

type edit struct {
	old, with string
	reason    envelope.Reason
	words     string
}

// claimEdits apply to both profiles.
var claimEdits = []edit{
	{`"n-1"`, `"n\u002d1"`, "", ""},
	{`"nonce"`, `"NONCE":"other","extra":{"nonce":[]},"nonce"`, "", ""},
	{`12:05:00Z`, `13:05:00.123456789+01:00`, "", ""},
	{`"n-1"`, `"` + strings.Repeat("n", 1024) + `"`, "", ""},
	{`"n-1"`, `"` + strings.Repeat("n", 1025) + `"`, envelope.Malformed, "nonce is over the limit of 1024 bytes"},
	{`"n-1"`, `""`, envelope.Malformed, "nonce is missing or empty"},
	{`"n-1"`, `null`, envelope.Malformed, "nonce that is not a string"},
	{`"nonce"`, `"Nonce"`, envelope.Malformed, "has no"},
	{`"nonce"`, `"nonce":"n-2","nonce"`, envelope.Malformed, "repeats"},
	{`"agent://buyer"`, `["agent://buyer"]`, envelope.Malformed, "not a string"},
	{orderDigest, strings.ToUpper(orderDigest), envelope.Malformed, "lower-case"},
	{orderDigest, orderDigest[2:], envelope.Malformed, "64"},
	{`12:05:00Z`, `12:05:00`, envelope.Malformed, "RFC 3339"},
	{`12:05:00Z`, `12:05:00,5Z`, envelope.Malformed, "RFC 3339"},
	{`T12:00:00Z`, `T9:00:00Z`, envelope.Malformed, "RFC 3339"},
	{`12:05:00Z`, `12:00:00.0000009Z`, envelope.Malformed, "not after"},
	{`2027-01-15T12:00`, `0001-01-01T00:00`, envelope.Malformed, "1970"},
	{`2027-01-15T12:05:00Z`, `9999-12-31T23:59:59-01:00`, envelope.Malformed, "9999"},
}

func TestJWSPayload(t *testing.T) {
	f := newFixture(t, envelope.JWS, envelope.Ed25519)
	for _, e := range append([]edit{
		{`jws/v1`, `jws/v2`, envelope.Malformed, `"jws/v2"`},
		{`sha256:`, ``, envelope.Malformed, "sha256:<"},
		{`{`, `{"a":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + ",", envelope.Malformed, "payload is over the limit of 128"},
		{jwsPayload, `[]`, envelope.Malformed, "not a JSON object"},
	}, claimEdits...) {
		want(t, f.judge(t, f.attach(t, order, compactJWS(jwsHeader, replace(t, jwsPayload, e.old, e.with)))), e.reason, e.words)
	}
}

func TestJWSHeader(t *testing.T) {
	f := newFixture(t, envelope.JWS, envelope.Ed25519)
	for _, e := range []edit{
		{`EdDSA`, `Ed25519`, "", ""},
		{`{`, `{ `, "", ""},
		{`EdDSA`, `none`, envelope.Malformed, `"none"`},
		{`EdDSA`, `HS256`, envelope.Malformed, `"HS256"`},
		{`EdDSA`, `ES256`, envelope.BadSignature, "is for Ed25519"},
		{`k1`, `k2`, envelope.UntrustedIssuer, `"k2"; it has "k1"`},
		{`"kid":"k1",`, ``, envelope.Malformed, "kid"},
		{`a2a-envelope+jws`, `JWT`, envelope.Malformed, `"JWT"`},
		{`{`, `{"b64":false,"crit":["b64"],`, envelope.Malformed, "only alg, kid and typ"},
		{`{`, `{"jwk":{},`, envelope.Malformed, `"jwk"`},
		{`{`, `{"":null,`, envelope.Malformed, "only alg, kid and typ"},
		{`{`, `{"alg":"none",`, envelope.Malformed, "repeats"},
	} {
		// The good header goes first, so that a remembered one is shown not to stand in.
		want(t, f.judge(t, f.attach(t, order, compactJWS(jwsHeader, jwsPayload))), "")
		want(t, f.judge(t, f.attach(t, order, compactJWS(replace(t, jwsHeader, e.old, e.with), jwsPayload))), e.reason, e.words)
	}
}

func TestJWSSignedPartsHaveOneSpelling(t *testing.T) {
	f := newFixture(t, envelope.JWS, envelope.Ed25519)
	spareBits := func(text string) string { return text + strings.Repeat(" ", 4-len(text)%3) }
	token := compactJWS(spareBits(jwsHeader), spareBits(jwsPayload))
	want(t, f.judge(t, f.attach(t, order, token)), "")
	parts := strings.Split(token, ".")
	for _, respelt := range []string{
		strings.TrimSuffix(parts[0], "A") + "B." + parts[1] + "." + parts[2],
		parts[0] + "." + strings.TrimSuffix(parts[1], "A") + "B." + parts[2],
		parts[0] + "." + parts[1] + "==." + parts[2],
		parts[0] + `.\n` + parts[1] + "." + parts[2],
		parts[0] + "." + parts[1] + ".." + parts[2],
	} {
		want(t, f.judge(t, f.attach(t, order, respelt)), envelope.Malformed, "base64url")
	}
	want(t, f.judge(t, f.attach(t, order, parts[0]+"."+parts[1]+`."`)), envelope.BadSignature)
}

func TestJWSKeysRotate(t *testing.T) {
	f := newFixture(t, envelope.JWS, envelope.Ed25519)
	old := f.signer.Key
	next, err := envelope.GenerateKey(envelope.ES256, "k2")
	check(t, err)
	f.receiver.Issuers[issuerID], err = envelope.NewIssuer(issuerID, old.Public().JWK(), next.Public().JWK())
	check(t, err)
	for _, f.signer.Key = range []*envelope.PrivateKey{old, next, old, next} {
		v := f.judge(t, f.sign(t, order, goodClaims()))
		want(t, v, "")
		if v.KeyThumbprint != f.signer.Key.Public().Thumbprint() {
			t.Errorf("the verdict names the wrong key")
		}
	}
}

func TestOurJWSIsAnOrdinaryOne(t *testing.T) {
	f := newFixture(t, envelope.JWS, envelope.Ed25519)
	parsed, err := jose.ParseSignedCompact(string(f.judge(t, f.sign(t, order, goodClaims())).Envelope), []jose.SignatureAlgorithm{jose.EdDSA})
	check(t, err)
	payload, err := parsed.Verify(testSecret.Public())
	check(t, err)
	if want, _ := jcs.Transform([]byte(jwsPayload)); string(payload) != string(want) {
		t.Errorf("got  %s\nwant %s", payload, want)
	}
}

func TestGuildEnvelope(t *testing.T) {
	f := newFixture(t, envelope.AgentGuild, envelope.Ed25519)
	body := replace(t, guildBody, "ISSUER", f.signer.Issuer)
	for _, e := range append([]edit{
		{`"version":1`, `"version":1.0,"a":{"proof":"inner","envelope_sha256":"inner"},"z":[]`, "", ""},
		{`"version":1`, `"version":"1"`, envelope.Malformed, "version"},
		{`MachineEnvelope`, `Receipt`, envelope.Malformed, "type"},
		{`machine-envelope/v1`, `machine-envelope/v2`, envelope.Malformed, "protocol"},
		{`jcs-2022`, `rdfc-2022`, envelope.Malformed, "suite"},
		{`"sender":{"did":"agent://buyer"}`, `"sender.did":"agent://buyer"`, envelope.Malformed, "has no sender.did"},
		{`"message_id":"m-1"`, `"message_id":"m-1","task_id":"t-1"`, envelope.WrongContext, "other than"},
	}, claimEdits...) {
		message := replace(t, f.attach(t, order, `0`), `:0}`, ":"+sealGuild(replace(t, body, e.old, e.with))+"}")
		want(t, f.judge(t, message), e.reason, e.words)
	}

	sealed := sealGuild(body)
	canonical, _ := jcs.Transform([]byte(sealed))
	if evidence := f.judge(t, f.attach(t, order, sealed)).Envelope; string(evidence) != string(canonical) {
		t.Errorf("the evidence is %s", evidence)
	}
	for _, e := range []edit{
		{`12:05:00Z`, `12:55:00Z`, envelope.BadSignature, ""},
		{`"version":1`, `"version":1,"added":1`, envelope.BadSignature, ""},
		{`"proof":"`, `"proof":"00`, envelope.Malformed, "128 hex digits"},
		{sealed[:len(`{"envelope_sha256":"`)+64], `{"envelope_sha256":"` + orderDigest, envelope.Malformed, "hashes to"},
	} {
		want(t, f.judge(t, f.attach(t, order, replace(t, sealed, e.old, e.with))), e.reason, e.words)
	}
}

// Whatever a pinned key signs, the verdict's evidence proves the same claims, and they are in bounds.
func FuzzSignedText(f *testing.F) {
	jws, guild := newFixture(f, envelope.JWS, envelope.Ed25519), newFixture(f, envelope.AgentGuild, envelope.Ed25519)
	f.Add(jwsHeader, jwsPayload)
	f.Add(jwsHeader, replace(f, guildBody, "ISSUER", guild.signer.Issuer))
	f.Fuzz(func(t *testing.T, header, body string) {
		for x, value := range map[fixture]string{jws: compactJWS(header, body), guild: sealGuild(body)} {
			message := replace(t, x.attach(t, order, `0`), `:0}`, ":"+value+"}")
			v, _ := x.receiver.Verify([]byte(message), x.header(), "")
			if !v.Signed {
				continue
			}
			c, _, err := envelope.VerifyEvidence(v.Envelope, x.receiver.Issuers)
			check(t, err)
			if c != v.Claims || c.Nonce == "" || c.IssuedAt.UnixMicro() <= 0 || c.ValidUntil.UnixMicro() <= c.IssuedAt.UnixMicro() {
				t.Fatalf("the verdict has %+v, and its evidence %+v", v.Claims, c)
			}
		}
	})
}
