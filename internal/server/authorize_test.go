package server_test

import (
	"bytes"
	"crypto/elliptic"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

func bothProfiles(t *testing.T, test func(*testing.T, envelope.Profile)) {
	for _, profile := range []envelope.Profile{envelope.JWS, envelope.AgentGuild} {
		t.Run(string(profile), func(t *testing.T) { test(t, profile) })
	}
}

// signedBy is Ledger.Sign with another key.
func signedBy(ledger *ledgertest.Ledger, signer *envelope.Signer, nonce string) client.Request {
	now := time.Now()
	return client.Request{
		Recipient: ledgertest.Recipient, Extensions: ledger.Sign(message, envelope.Claims{}).Extensions,
		Message: must(signer.SignMessage([]byte(message), "", envelope.Claims{
			Caller: ledgertest.Caller, Recipient: ledgertest.Recipient, Purpose: ledgertest.Purpose, Nonce: nonce,
			IssuedAt: now, ValidUntil: now.Add(time.Minute),
		})),
	}
}

func TestConformance(t *testing.T) {
	bothProfiles(t, func(t *testing.T, profile envelope.Profile) {
		ledger := ledgertest.New(t, ledgertest.Receiver{Profile: profile, Capacity: 2}, ledgertest.Receiver{Profile: profile, Recipient: "other"})
		api, signed := admin(ledger), ledger.Sign(message, envelope.Claims{})
		stranger := &envelope.Signer{Key: must(envelope.GenerateKey(envelope.Ed25519, "")), Profile: profile}
		old := envelope.Claims{IssuedAt: time.Now().Add(-2 * time.Minute)}

		expect(t, "not activated", api.post("Authorize", with(body(signed), "extensions", nil)), "extension_required")
		expect(t, "no envelope", api.post("Authorize", with(body(signed), "messageJson", message)), "envelope_required")
		expect(t, "a changed message", api.post("Authorize", body(altered(signed, "17", "18"))), "payload_mismatch")
		expect(t, "a changed messageId", api.post("Authorize", body(altered(signed, "m-1", "m-2"))), "wrong_message_id")
		expect(t, "wrong recipient", api.post("Authorize", with(body(signed), "recipient", "other")), "wrong_recipient")
		expect(t, "another purpose demanded", api.post("Authorize", with(body(signed), "purpose", "refund")), "wrong_purpose")
		expect(t, "wrong issuer", api.post("Authorize", body(signedBy(ledger, stranger, ""))), "untrusted_issuer")
		expect(t, "expired", api.post("Authorize", body(ledger.Sign(message, old))), "expired")

		won := api.post("Authorize", body(signed))
		expect(t, "the exact message, activated by the header alone", won, "authorized")
		replay := api.post("Authorize", body(signed))
		expect(t, "replayed", replay, "replayed")
		if won["activatedExtension"] != signed.Extensions[0] || won["caller"] != ledgertest.Caller || won["messageId"] != "m-1" ||
			won["position"] == nil || won["position"] != replay["position"] || won["idempotencyKey"] == "" || won["idempotencyKey"] != replay["idempotencyKey"] {
			t.Errorf("the win was %v, and the replay %v", won, replay)
		}

		expect(t, "the last place", api.post("Authorize", body(ledger.Sign(message, envelope.Claims{}))), "authorized")
		expect(t, "store full", api.post("Authorize", body(ledger.Sign(message, envelope.Claims{}))), "resource_exhausted", "capacity of 2")
		expect(t, "no key is evicted", api.post("Authorize", body(signed)), "replayed")
		expect(t, "another receiver", api.post("Authorize", body(ledger.Sign(message, envelope.Claims{Recipient: "other"}))), "authorized")
	})
}

func TestNobodyCanSpendAnothersNonce(t *testing.T) {
	ledger := ledgertest.New(t)
	api, ours := admin(ledger), ledger.Key.Public()
	second := &envelope.Signer{Key: must(envelope.GenerateKey(envelope.Ed25519, ""))}
	pin(t, api, object{"id": ours.DID()}, object{"id": second.Key.Public().DID()})
	forger := &envelope.Signer{Key: must(envelope.GenerateKey(envelope.Ed25519, ours.ID())), Issuer: "https://forger.test"}

	honest := ledger.Sign(message, envelope.Claims{Nonce: "n"})
	forged := honest
	forged.Message = withSignature(honest.Message, func(s []byte) { s[3] ^= 1 })
	expect(t, "a forged signature", api.post("Authorize", body(forged)), "bad_signature")
	expect(t, "a forged issuer", api.post("Authorize", body(signedBy(ledger, forger, "n"))), "untrusted_issuer")

	all := []client.Request{honest, ledger.Sign(message, envelope.Claims{Nonce: "n", Caller: "agent://other"}), signedBy(ledger, second, "n")}
	for _, want := range []string{"authorized", "replayed"} {
		for i, req := range all {
			expect(t, fmt.Sprint("honest envelope ", i), api.post("Authorize", body(req)), want)
		}
	}
}

func pin(t *testing.T, api caller, issuers ...object) {
	var ids []any
	for _, issuer := range issuers {
		ids = append(ids, issuer["id"])
	}
	policy := must(json.Marshal(object{"issuers": issuers, "receivers": []object{
		{"recipient": ledgertest.Recipient, "profile": "jws", "issuers": ids, "purposes": []string{ledgertest.Purpose}},
	}}))
	expect(t, "policy", api.post("AdminService/ApplyPolicy", object{"policy": string(policy)}), "ok")
}

func withSignature(message []byte, change func([]byte)) []byte {
	token := strings.Trim(string(must(envelope.Extract(message, envelope.JWS.Defaults().MetadataKey))), `"`)
	old := token[strings.LastIndex(token, ".")+1:]
	signature := must(base64.RawURLEncoding.DecodeString(old))
	change(signature)
	return bytes.Replace(message, []byte(old), []byte(base64.RawURLEncoding.EncodeToString(signature)), 1)
}

func TestAnAuthorizationIsSpentHoweverItIsSpelt(t *testing.T) {
	bothProfiles(t, func(t *testing.T, profile envelope.Profile) {
		ledger := ledgertest.New(t, ledgertest.Receiver{Profile: profile})
		api, first := admin(ledger), ledger.Sign(message, envelope.Claims{Nonce: "n"})
		expect(t, "first", api.post("Authorize", body(first)), "authorized")
		var indented bytes.Buffer
		must(0, json.Indent(&indented, first.Message, "", "\t"))
		expect(t, "re-encoded", api.post("Authorize", with(body(first), "messageJson", indented.String())), "replayed")
		later := envelope.Claims{Nonce: "n", ValidUntil: time.Now().Add(30 * time.Minute)}
		expect(t, "re-signed, to expire later", api.post("Authorize", body(ledger.Sign(message, later))), "replayed")
		expect(t, "for another message", api.post("Authorize", body(ledger.Sign(`{"messageId":"m-2"}`, later))), "replayed")
	})
	t.Run("a malleable ES256 signature", func(t *testing.T) {
		ledger := ledgertest.New(t)
		api, signer := admin(ledger), &envelope.Signer{Key: must(envelope.GenerateKey(envelope.ES256, "k")), Issuer: "https://issuer.test"}
		pin(t, api, object{"id": signer.Issuer, "jwks": object{"keys": []any{signer.Key.Public().JWK()}}})
		req := signedBy(ledger, signer, "n")
		expect(t, "first", api.post("Authorize", body(req)), "authorized")
		req.Message = withSignature(req.Message, func(s []byte) {
			new(big.Int).Sub(elliptic.P256().Params().N, new(big.Int).SetBytes(s[32:])).FillBytes(s[32:])
		})
		expect(t, "its twin", api.post("Authorize", body(req)), "replayed")
	})
}

func TestAnAttemptWinsAgainForItsOwnMessageOnly(t *testing.T) {
	ledger := ledgertest.New(t)
	api, attempt, expiry := admin(ledger), bytes.Repeat([]byte{1}, 16), time.Now().Add(2*time.Second)
	signed := ledger.Sign(message, envelope.Claims{Nonce: "n", ValidUntil: expiry})
	won := api.post("Authorize", with(body(signed), "attemptId", attempt))
	if won["reason"] == "expired" {
		t.Skip("this machine took two seconds to send one request")
	}
	expect(t, "first", won, "authorized")
	other := ledger.Sign(`{"messageId":"m-2"}`, envelope.Claims{Nonce: "n"})
	expect(t, "the same attempt id with another message", api.post("Authorize", with(body(other), "attemptId", attempt)), "replayed")

	for answer := api.post("Authorize", body(signed)); answer["reason"] != "expired"; answer = api.post("Authorize", body(signed)) {
		if expect(t, "a replay as expiry nears", answer, "replayed"); t.Failed() || time.Since(expiry) > time.Minute {
			t.FailNow()
		}
	}
	again := api.post("Authorize", with(body(signed), "attemptId", attempt))
	if expect(t, "a retry after expiry", again, "authorized"); again["position"] != won["position"] {
		t.Errorf("the retry won at %v, and the first try at %v", again["position"], won["position"])
	}
}

func TestBadInputGetsAClearAnswerAndSpendsNothing(t *testing.T) {
	ledger := ledgertest.New(t, ledgertest.Receiver{}, ledgertest.Receiver{Recipient: "keys", Profile: envelope.External})
	api, signed := admin(ledger), ledger.Sign(message, envelope.Claims{})
	text := string(must(json.Marshal(body(signed))))
	deep := altered(signed, `"ship order 17"`, strings.Repeat("[", 200)+strings.Repeat("]", 200))
	large := altered(signed, "17", strings.Repeat("x", limit.MessageBytes))

	expect(t, "bad JSON", api.post("Authorize", text[:len(text)-1]), "invalid_argument")
	expect(t, "no body", api.post("Authorize", ""), "invalid_argument")
	expect(t, "bad JSON in the message", api.post("Authorize", body(altered(signed, "{", "{{"))), "malformed")
	expect(t, "a repeated member", api.post("Authorize", `{"recipient":"x",`+text[1:]), "invalid_argument", "duplicate")
	expect(t, "an unknown member", api.post("Authorize", with(body(signed), "purpsoe", "x")), "invalid_argument", "purpsoe")
	expect(t, "with a charset", api.post("Authorize", with(body(signed), "purpsoe", "x"), "Content-Type", "application/json; charset=UTF-8"), "invalid_argument", "purpsoe")
	expect(t, "an object for a string", api.post("Authorize", with(body(signed), "messageJson", object{})), "invalid_argument", "messageJson")
	expect(t, "no message", api.post("Authorize", with(body(signed), "messageJson", "")), "invalid_argument", "messageJson")
	expect(t, "too deep", api.post("Authorize", body(deep)), "resource_exhausted", "128")
	expect(t, "too large", api.post("Authorize", body(large)), "resource_exhausted", fmt.Sprint(limit.MessageBytes))
	expect(t, "a short attempt id", api.post("Authorize", with(body(signed), "attemptId", []byte{1})), "invalid_argument", "attemptId")
	expect(t, "compressed", api.post("Authorize", text, "Content-Encoding", "gzip"), "unimplemented", "gzip")
	expect(t, "no token", caller{ledger, ""}.post("Authorize", text), "unauthenticated", "Bearer")
	expect(t, "a wrong token", caller{ledger, "wrong"}.post("Authorize", text), "unauthenticated")
	expect(t, "an unknown recipient", api.post("Authorize", with(body(signed), "recipient", "nobody")), "not_found", "nobody")
	expect(t, "an external recipient", api.post("Authorize", with(body(signed), "recipient", "keys")), "failed_precondition", "Consume")
	expect(t, "too many calls", api.post("AuthorizeBatch", `{"calls":[`+strings.Repeat(text+",", limit.BatchCalls)+text+`]}`), "resource_exhausted", "1024")
	expect(t, "after all that", api.post("Authorize", text), "authorized")

	key := func() object {
		return object{"recipient": "keys", "key": "k", "expiresAt": time.Now().Add(time.Minute)}
	}
	expect(t, "no key", api.post("Consume", with(key(), "key", "")), "invalid_argument", "key")
	expect(t, "a long key", api.post("Consume", with(key(), "key", strings.Repeat("k", 1025))), "resource_exhausted", "1024")
	expect(t, "no expiry", api.post("Consume", with(key(), "expiresAt", nil)), "invalid_argument", "expiresAt")
	expect(t, "a date alone", api.post("Consume", with(key(), "expiresAt", "2027-01-15")), "invalid_argument", "2027-01-15")
	expect(t, "long ago", api.post("Consume", with(key(), "expiresAt", "0001-01-01T00:00:00Z")), "expired")
	expect(t, "far ahead", api.post("Consume", with(key(), "expiresAt", "9999-12-31T00:00:00Z")), "lifetime_too_long")
	expect(t, "a jws recipient", api.post("Consume", with(key(), "recipient", ledgertest.Recipient)), "failed_precondition", "Authorize")
	expect(t, "after all that", api.post("Consume", key()), "consumed")
	expect(t, "and again", api.post("Consume", key()), "replayed")
}

func TestTheLargestMessageIsAuthorizedHoweverItIsEscaped(t *testing.T) {
	ledger := ledgertest.New(t)
	signed := ledger.Sign(`{"messageId":"m","parts":[{"text":"`+strings.Repeat("<", limit.MessageBytes-2000)+`"}]}`, envelope.Claims{ValidUntil: time.Now().Add(time.Hour)})
	expect(t, "8 MiB", admin(ledger).post("Authorize", body(signed)), "authorized")
}

func TestEachCallOfABatchHasItsOwnAnswer(t *testing.T) {
	ledger := ledgertest.New(t)
	signed := ledger.Sign(message, envelope.Claims{})
	calls := []object{body(altered(signed, "17", "18")), {}, body(signed), with(body(signed), "extensions", nil), body(signed)}
	results := admin(ledger).post("AuthorizeBatch", object{"calls": calls})["results"].([]any)
	for i, want := range []string{"payload_mismatch", "invalid_argument", "authorized", "extension_required", "replayed"} {
		answer := results[i].(object)["response"]
		if answer == nil {
			answer = results[i].(object)["error"]
		}
		expect(t, fmt.Sprint("call ", i), answer.(object), want)
	}
}
