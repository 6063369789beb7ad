package envelope_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/limit"
)

func TestTheExactMessageIsAuthorized(t *testing.T) {
	forEachKind(t, func(t *testing.T, f fixture) {
		message := `{"messageId":"m-1","parts":[{"metadata":{"dataTaint":{"labels":["secret"]}}}],"metadata":{"dataTaint":{"labels":["pii"]}}}`
		text := []byte(f.sign(t, message, goodClaims()))
		v, err := f.receiver.Verify(text, f.header(), purpose)
		check(t, err)
		clear(text) // the verdict must not depend on the caller's buffer
		want(t, v, "")

		claims := goodClaims()
		claims.Issuer, claims.MessageID, claims.ContextProtocol = f.signer.Issuer, "m-1", f.receiver.ContextProtocol
		claims.Digest = sha256.Sum256([]byte(`{"messageId":"m-1","metadata":{"dataTaint":{"labels":["pii"]}},"parts":[{"metadata":{"dataTaint":{"labels":["secret"]}}}]}`))
		if !v.Signed || v.Claims != claims || v.KeyThumbprint != f.signer.Key.Public().Thumbprint() || fmt.Sprint(v.Labels) != "[pii secret]" {
			t.Errorf("got %+v, want the claims %+v", v, claims)
		}

		audited, key, err := envelope.VerifyEvidence(v.Envelope, f.receiver.Issuers)
		check(t, err)
		if audited != claims || key.Thumbprint() != v.KeyThumbprint {
			t.Errorf("the evidence says %+v", audited)
		}
		check(t, audited.CheckMessage([]byte(message), f.receiver.MetadataKey))
		wantError(t, audited.CheckMessage([]byte(order), f.receiver.MetadataKey), "digest")
		_, _, err = envelope.VerifyEvidence(v.Envelope, nil)
		wantError(t, err, "untrusted_issuer")
		_, _, err = envelope.VerifyEvidence(v.Envelope[:len(v.Envelope)-4], f.receiver.Issuers)
		wantError(t, err, "")
	})
}

func TestOnlyTheHeaderActivates(t *testing.T) {
	forEachKind(t, func(t *testing.T, f fixture) {
		uri := f.receiver.ExtensionURI
		listed := f.sign(t, `{"messageId":"m-1","extensions":["`+uri+`"]}`, goodClaims())
		for _, header := range [][]string{nil, {""}, {uri + "0"}, {"x" + uri}, {strings.ToUpper(uri)}, {"a " + uri}} {
			if v := judge(t, f.receiver, listed, header, "", noon); v.Outcome != envelope.ExtensionRequired || !strings.Contains(v.Detail, uri) {
				t.Errorf("%q: %+v", header, v)
			}
		}
		for _, header := range [][]string{{uri}, {"a", uri}, {"a," + uri + ",b"}, {"a ,\t" + uri + " "}} {
			want(t, judge(t, f.receiver, f.sign(t, order, goodClaims()), header, "", noon), "")
		}
	})
}

func TestAMissingEnvelopeIsNotARejectedOne(t *testing.T) {
	forEachKind(t, func(t *testing.T, f fixture) {
		signed := f.sign(t, order, goodClaims())
		for _, message := range []string{order, `{}`, `{"metadata":null}`, `{"metadata":[]}`, replace(t, signed, `"metadata"`, `"Metadata"`)} {
			if v := f.judge(t, message); v.Outcome != envelope.EnvelopeRequired {
				t.Errorf("%s: %+v", message, v)
			}
		}
		for _, value := range []string{`null`, `7`, `""`, `"a.b"`, `".."`, `{}`, `[]`, `"` + content + `"`} {
			want(t, f.judge(t, f.attach(t, order, value)), envelope.Malformed)
		}
	})
}

func TestSignedClaimsMustMatch(t *testing.T) {
	long := strings.Repeat("x", 500)
	cases := []struct {
		change func(*envelope.Claims)
		reason envelope.Reason
		words  []string
	}{
		{func(c *envelope.Claims) { c.Recipient += "/" }, envelope.WrongRecipient, []string{`a2a/"`, `a2a"`}},
		{func(c *envelope.Claims) { c.Recipient = "\x1b[2J" + long }, envelope.WrongRecipient, []string{`"\x1b[2J`, "504 bytes"}},
		{func(c *envelope.Claims) { c.Purpose = "Place-Order" }, envelope.WrongPurpose, []string{`"Place-Order"`, `"place-order"`}},
		{func(c *envelope.Claims) { c.Caller = "agent://stolen" }, envelope.CallerDenied, []string{`"agent://stolen"`}},
		{func(c *envelope.Claims) { c.ContextProtocol = "other/v9" }, envelope.WrongContext, []string{`"other/v9"`, `/v1"`}},
		{func(c *envelope.Claims) { c.ValidUntil = noon.Add(time.Hour) }, "", nil},
		{func(c *envelope.Claims) { c.ValidUntil = noon.Add(time.Hour + time.Microsecond) }, envelope.LifetimeTooLong, []string{"13:00:00.000001Z", "1h"}},
		{func(c *envelope.Claims) { c.ValidUntil = noon.AddDate(7000, 0, 0) }, envelope.LifetimeTooLong, []string{"9027"}},
		{func(c *envelope.Claims) { c.IssuedAt, c.ValidUntil = noon.Add(-time.Minute), noon }, envelope.Expired, []string{"12:00:00Z"}},
		{func(c *envelope.Claims) { c.IssuedAt = noon.Add(time.Minute) }, envelope.NotYetValid, []string{"12:01:00Z", "12:00:00Z"}},
		{func(c *envelope.Claims) { c.Recipient, c.Purpose, c.Caller = "a", "b", "agent://stolen" }, envelope.WrongRecipient, nil},
	}
	forEachKind(t, func(t *testing.T, f fixture) {
		for _, c := range cases {
			claims := goodClaims()
			c.change(&claims)
			v := f.judge(t, f.sign(t, order, claims))
			want(t, v, c.reason, c.words...)
			if !v.Signed || v.Claims.Caller != claims.Caller || len(v.Envelope) == 0 {
				t.Errorf("%s: a well-signed envelope must say whose it is: %+v", c.reason, v)
			}
		}
		signed := f.sign(t, order, goodClaims())
		want(t, judge(t, f.receiver, signed, f.header(), "cancel-order", noon), envelope.WrongPurpose, `"place-order"`, `"cancel-order"`)
		want(t, f.judge(t, replace(t, signed, `"m-1"`, `"m-2"`)), envelope.WrongMessageID, `"m-1"`, `"m-2"`)
		signed = f.sign(t, `{"messageId":"`+long+`A"}`, goodClaims())
		want(t, f.judge(t, replace(t, signed, `xA"`, `xB"`)), envelope.WrongMessageID, `xA"`, `xB"`)
	})
}

func TestOnlyPinnedKeysCount(t *testing.T) {
	forEachKind(t, func(t *testing.T, f fixture) {
		want(t, f.judge(t, f.sign(t, order, goodClaims())), "")
		stranger, err := envelope.GenerateKey(f.signer.Key.Public().Algorithm(), "k1")
		check(t, err)
		pinned := f.signer.Issuer
		f.signer = &envelope.Signer{Key: stranger, Profile: f.signer.Profile}
		forged := f.sign(t, order, goodClaims())
		want(t, f.judge(t, forged), envelope.UntrustedIssuer, stranger.Public().DID(), pinned)

		if f.signer.Profile == envelope.JWS {
			f.signer.Issuer = pinned
			forged = f.sign(t, order, goodClaims())
		} else {
			forged = replace(t, forged, stranger.Public().DID(), pinned)
		}
		v := f.judge(t, forged)
		want(t, v, envelope.BadSignature)
		if v.Signed || v.Claims != (envelope.Claims{}) {
			t.Errorf("a forgery's claims came out: %+v", v)
		}
	})
}

func TestEveryChangeToTheMessageIsCaught(t *testing.T) {
	const message = `{"messageId":"m-1","n":9007199254740992,"s":"\ufffd","parts":[{"text":"CONFIDENTIAL"}],"metadata":{"a":1}}`
	cases := []struct {
		old, with string
		reason    envelope.Reason
		words     string
	}{
		{`{"messageId"`, " \r\n{ \"message\\u0049d\" ", "", ""},
		{`"a":1`, `"\u0061" : 10e-1 `, "", ""},
		{`\ufffd`, "\ufffd", "", ""},
		{`CONFIDENTIAL`, `CONFIDENTIAL.`, envelope.PayloadMismatch, "sha256:"},
		{`"a":1,`, ``, envelope.PayloadMismatch, ""},
		{`"n"`, `"contextId":"","n"`, envelope.PayloadMismatch, ""},
		{`"n"`, `"Parts":[],"n"`, envelope.PayloadMismatch, ""},
		{`"n"`, `"parts":[],"n"`, envelope.Malformed, "repeats"},
		{`"a":1`, `"CONFIDENTIAL":1,"\u0043ONFIDENTIAL":1`, envelope.Malformed, "repeats"},
		{`740992`, `740993`, envelope.Malformed, "would round"},
		{`9007199254740992`, `1e400`, envelope.Malformed, "too large"},
		{`\ufffd`, `\ud800`, envelope.Malformed, "lone surrogate"},
		{`\ufffd`, "\xff", envelope.Malformed, "UTF-8"},
		{`{`, "\ufeff{", envelope.Malformed, "byte order mark"},
		{`{`, `{}{`, envelope.Malformed, "goes on"},
		{`{`, `[{`, envelope.Malformed, "ends early"},
		{`"CONFIDENTIAL"`, `CONFIDENTIAL`, envelope.Malformed, "not valid JSON at byte"},
		{`"m-1"`, `17`, envelope.Malformed, "messageId"},
		{`"messageId"`, `"message_id"`, envelope.Malformed, "messageId"},
		{`"m-1"`, `"` + strings.Repeat("m", limit.NameBytes+1) + `"`, envelope.Malformed, "limit of 1024 bytes"},
	}
	forEachKind(t, func(t *testing.T, f fixture) {
		signed := f.sign(t, message, goodClaims())
		for _, c := range cases {
			want(t, f.judge(t, replace(t, signed, c.old, c.with)), c.reason, c.words)
		}
		for _, text := range []string{``, `null`, `[]`, `"x"`} {
			want(t, f.judge(t, text), envelope.Malformed)
		}
	})
}

func TestEmptyMetadataMatchesEitherWay(t *testing.T) {
	forEachKind(t, func(t *testing.T, f fixture) {
		for hashed, reason := range map[string]envelope.Reason{
			`{"messageId":"m-1"}`:                 "",
			`{"messageId":"m-1","metadata":{}}`:   "",
			`{"messageId":"m-1","metadata":null}`: envelope.PayloadMismatch,
		} {
			claims := goodClaims()
			claims.MessageID, claims.Digest = "m-1", sha256.Sum256([]byte(hashed))
			value, err := f.signer.Sign(claims)
			check(t, err)
			want(t, f.judge(t, f.attach(t, `{ "metadata" : { } , "messageId":"m-1"}`, string(value))), reason)
			want(t, f.judge(t, f.attach(t, `{"messageId":"m-1","metadata":{"a":1}}`, string(value))), envelope.PayloadMismatch)
		}
	})
}

func TestLimits(t *testing.T) {
	f := newFixture(t, envelope.JWS, envelope.Ed25519)
	nested := func(depth int) string {
		return `{"messageId":"m-1","parts":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	want(t, f.judge(t, f.sign(t, nested(limit.MessageDepth), goodClaims())), "")
	largest := f.sign(t, order, goodClaims())
	largest += strings.Repeat(" ", limit.MessageBytes-len(largest))
	want(t, f.judge(t, largest), "")
	for _, message := range []string{nested(limit.MessageDepth + 1), strings.Repeat("[", 1<<20), largest + " "} {
		_, err := f.receiver.Verify([]byte(message), f.header(), "")
		if _, ok := errors.AsType[*limit.Error](err); !ok {
			t.Errorf("%.20s: got %v, want a limit error", message, err)
		}
	}
	huge := `"` + strings.Repeat("a", limit.EnvelopeBytes+1) + `"`
	want(t, f.judge(t, f.attach(t, order, huge)), envelope.Malformed, "limit of 16384 bytes")
	f = newFixture(t, envelope.AgentGuild, envelope.Ed25519)
	want(t, f.judge(t, f.attach(t, order, `{"a":`+huge+`}`)), envelope.Malformed, "limit of 16384 bytes")
}

func TestExternalReceiversVerifyNothing(t *testing.T) {
	f := newFixture(t, envelope.AgentGuild, envelope.Ed25519)
	f.receiver.Profile = envelope.External
	want(t, f.judge(t, f.sign(t, order, goodClaims())), envelope.Malformed, "external")
}

// Enough calls that the key gets its table part of the way through.
func TestVerifyIsSafeForConcurrentUse(t *testing.T) {
	forEachKind(t, func(t *testing.T, f fixture) {
		signed := []byte(f.sign(t, order, goodClaims()))
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				for range 30 {
					v, _ := f.receiver.Verify(signed, f.header(), "")
					want(t, v, "")
				}
			})
		}
		group.Wait()
	})
}

func TestCheckTime(t *testing.T) {
	const tick = time.Microsecond
	at := noon.Add
	for _, c := range []struct {
		issuedAt, validUntil time.Time
		want                 envelope.Reason
	}{
		{at(-time.Minute), at(tick), ""},
		{at(-time.Minute), noon, envelope.Expired},
		{at(30 * time.Second), at(time.Minute), ""},
		{at(30*time.Second + tick), at(time.Minute), envelope.NotYetValid},
		{at(2 * time.Hour), at(3 * time.Hour), envelope.NotYetValid},
		{time.Time{}, at(time.Hour + 30*time.Second), ""},
		{time.Time{}, at(time.Hour + 30*time.Second + tick), envelope.LifetimeTooLong},
		{time.Time{}, noon.AddDate(7000, 0, 0), envelope.LifetimeTooLong},
		{time.Time{}, time.Time{}, envelope.Expired},
	} {
		got := envelope.CheckTime(c.issuedAt, c.validUntil, noon, time.Hour)
		if words := envelope.ExplainTime(got, c.issuedAt, c.validUntil, noon, time.Hour); got != c.want || (words == "") != (got == "") {
			t.Errorf("%s to %s: got %q (%s), want %q", c.issuedAt, c.validUntil, got, words, c.want)
		}
	}
}

func TestIdempotencyKeyNamesTheActionAlone(t *testing.T) {
	c := envelope.Claims{Caller: "ab", Recipient: "c", Digest: [32]byte{1}, Nonce: "any", Issuer: "any"}
	want := fmt.Sprintf("%x", sha256.Sum256([]byte("\x00\x00\x00\x02ab\x00\x00\x00\x01c\x00\x00\x00\x20"+string(c.Digest[:]))))
	if got := c.IdempotencyKey(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// Whatever is done to a signed message, it is authorized only if it still means what was signed.
func FuzzVerify(f *testing.F) {
	const message = `{"messageId":"m-1","parts":[{"text":"a text that is long enough to be lifted out"},{"data":[1,2.5]}],"metadata":{"dataTaint":{"labels":["pii"]}}}`
	fixtures := []fixture{newFixture(f, envelope.JWS, envelope.Ed25519), newFixture(f, envelope.AgentGuild, envelope.Ed25519)}
	signed, err := envelope.Canonical([]byte(message), "")
	check(f, err)
	for _, x := range fixtures {
		f.Add([]byte(x.sign(f, message, goodClaims())))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, x := range fixtures {
			v, err := x.receiver.Verify(text, x.header(), "")
			if err != nil || v.Outcome != envelope.Authorized {
				continue
			}
			if got := plainCanonical(t, text, x.receiver.MetadataKey); got != string(signed) || v.Claims.Nonce != "n-1" || fmt.Sprint(v.Labels) != "[pii]" {
				t.Fatalf("authorized %s as %+v", got, v)
			}
		}
	})
}
