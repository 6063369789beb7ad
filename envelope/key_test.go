package envelope_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/envelope"
)

func TestKeysSurviveEveryForm(t *testing.T) {
	for algorithm, prefix := range map[envelope.Algorithm]string{envelope.Ed25519: "did:key:z6Mk", envelope.ES256: "did:key:zDn"} {
		for range 8 {
			made, err := envelope.GenerateKey(algorithm, "")
			check(t, err)
			text, err := made.PrivateJWK()
			check(t, err)
			key, err := envelope.ParsePrivateKey([]byte("\ufeff" + string(text) + "\r\n"))
			check(t, err)
			fromJWK, err := key.Public().JWK().Key()
			check(t, err)
			issuer, err := envelope.NewIssuer(key.Public().DID())
			check(t, err)
			if id := made.Public().Thumbprint(); fromJWK.ID() != id || issuer.Keys()[0].Thumbprint() != id || !strings.HasPrefix(issuer.ID(), prefix) {
				t.Fatalf("%s came back as %s and %s", id, fromJWK.ID(), issuer.ID())
			}

			f := newFixture(t, envelope.JWS, envelope.Ed25519)
			f.signer, f.receiver.Issuers = &envelope.Signer{Key: key}, map[string]*envelope.Issuer{issuer.ID(): issuer}
			want(t, f.judge(t, f.sign(t, order, goodClaims())), "")
		}
	}
}

// The key and its thumbprint are the example in RFC 8037, appendix A.3.
func TestThumbprint(t *testing.T) {
	key, err := envelope.JWK{KeyType: "OKP", Curve: "Ed25519", KeyID: "k", X: "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}.Key()
	check(t, err)
	if got := key.Thumbprint(); got != "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k" {
		t.Error(got)
	}
}

func TestUnsoundKeysAreRefused(t *testing.T) {
	good := newFixture(t, envelope.JWS, envelope.Ed25519).signer.Key.Public()
	point := func(first byte) string { return b64(append([]byte{first}, make([]byte, 31)...)) }
	for words, change := range map[string]func(*envelope.JWK){
		"31 bytes":       func(k *envelope.JWK) { k.X = b64(make([]byte, 31)) },
		"base64url":      func(k *envelope.JWK) { k.X += "=" },
		"small order":    func(k *envelope.JWK) { k.X = point(0) },
		"anyone could":   func(k *envelope.JWK) { k.X = point(1) },
		"not a point on": func(k *envelope.JWK) { k.X = point(2) },
		"P-256":          func(k *envelope.JWK) { k.KeyType, k.Curve, k.Y = "EC", "P-256", k.X },
		"not supported":  func(k *envelope.JWK) { k.Curve = "X25519" },
		"alg":            func(k *envelope.JWK) { k.Algorithm = "ES256" },
		"use":            func(k *envelope.JWK) { k.Use = "enc" },
		"key_ops":        func(k *envelope.JWK) { k.Operations = []string{"encrypt"} },
		"kid":            func(k *envelope.JWK) { k.KeyID = "" },
	} {
		jwk := good.JWK()
		change(&jwk)
		_, err := envelope.NewIssuer(issuerID, jwk)
		wantError(t, err, words)
	}
	_, err := envelope.NewIssuer(issuerID, good.JWK(), good.JWK())
	wantError(t, err, "two keys")
	_, err = envelope.NewIssuer(issuerID)
	wantError(t, err, "no keys")
	did := good.DID()
	_, err = envelope.NewIssuer(did, good.JWK())
	wantError(t, err, "no jwks")
	for _, bad := range []string{"did:key:", "did:key:z", did[:len(did)-1], did + "#k", did + "0", replace(t, did, ":z", ":z1"), replace(t, did, ":z", ":z+")} {
		_, err := envelope.NewIssuer(bad)
		wantError(t, err, "did:key")
	}
}

func TestPrivateKeysAreCheckedAndNeverShown(t *testing.T) {
	key := newFixture(t, envelope.JWS, envelope.Ed25519).signer.Key
	text, err := key.PrivateJWK()
	check(t, err)
	public, err := json.Marshal(key.Public().JWK())
	check(t, err)
	d := b64(testSecret.Seed())
	for bad, words := range map[string]string{
		string(public): "public key",
		replace(t, string(text), d, b64(make([]byte, 32))): "does not belong",
		replace(t, string(text), `"`+d+`"`, d):             "not valid JSON at byte",
		"-----BEGIN PRIVATE KEY-----\n":                    "it is in PEM",
	} {
		_, err := envelope.ParsePrivateKey([]byte(bad))
		wantError(t, err, words)
	}
	if got := fmt.Sprintf("%+v, %#v", key, *key); got != `Ed25519 private key "k1", Ed25519 private key "k1"` {
		t.Error(got)
	}
}

func TestSignerRefusesWhatWouldBeMalformed(t *testing.T) {
	forEachKind(t, func(t *testing.T, f fixture) {
		for words, change := range map[string]func(*envelope.Claims){
			"missing or empty": func(c *envelope.Claims) { c.Caller = "" },
			"1024 bytes":       func(c *envelope.Claims) { c.Nonce = strings.Repeat("n", 1025) },
			"valid text":       func(c *envelope.Claims) { c.Purpose = "\xff" },
			"1970":             func(c *envelope.Claims) { c.IssuedAt = time.Time{} },
			"not after":        func(c *envelope.Claims) { c.ValidUntil = c.IssuedAt },
			"the signer is":    func(c *envelope.Claims) { c.Issuer = "https://other.example" },
		} {
			claims := goodClaims()
			change(&claims)
			_, err := f.signer.SignMessage([]byte(order), "", claims)
			wantError(t, err, words)
		}

		claims := goodClaims()
		claims.Nonce = ""
		once := f.sign(t, order, claims)
		first, second := f.judge(t, once), f.judge(t, f.sign(t, once, claims))
		want(t, second, "")
		if first.Claims.Nonce == second.Claims.Nonce || first.Claims.IdempotencyKey() != second.Claims.IdempotencyKey() {
			t.Errorf("signing again must change the nonce alone: %+v, %+v", first.Claims, second.Claims)
		}
	})
}
