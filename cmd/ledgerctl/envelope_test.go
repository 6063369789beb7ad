package main

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func (u user) verify(wantExit int, signed string, flags ...string) result {
	u.t.Helper()
	return u.piping(signed).run(wantExit, append([]string{"envelope", "verify", "--policy", "policy.yaml", "--recipient", shop, "-"}, flags...)...)
}

func TestVerifySaysWhatToFix(t *testing.T) {
	u := offline(t)
	signed := u.sign("m")
	u.verify(0, signed).says("authorized", "agent://buyer", "Nothing was consumed")
	u.verify(1, signed, "--extensions", "").says("extension_required")
	u.verify(1, signed, "--at", "2999-01-01").says("(expired)", "add --at")
	u.verify(1, u.sign("m", "--purpose", "refund")).says("(wrong_purpose)", `"refund"`, `"pay"`)
	u.verify(1, u.sign("m", "--ttl", "2h")).says("(lifetime_too_long)")
	u.verify(1, `{"params":{"message":`+signed+`}}`).says("envelope_required", "/params/message/metadata")
	u.verify(1, strings.Replace(signed, "{", `{"contextId":"c",`, 1)).says("(payload_mismatch)", `"/contextId" was added`)
	u.verify(1, strings.Replace(signed, "pay the", "rob the", 1)).says("not one of the usual ones", "digest --canonical")
	u.verify(1, "\ufeff"+signed).says("(malformed)", "byte order mark")
}

func TestVerifyAnswersAsAuthorizeDoes(t *testing.T) {
	u := admin(t)
	signed := u.sign("m", "--label", "pii")
	for wantExit, text := range []string{signed, strings.Replace(signed, "pay the", "rob the", 1)} {
		offline, online := decode[map[string]any](u.verify(wantExit, text, "--json")), decode[map[string]any](u.authorize(wantExit, text, "--json"))
		for _, name := range []string{"outcome", "reason", "detail", "activatedExtension", "caller", "issuer", "purpose", "messageId", "idempotencyKey", "labels"} {
			if offline[name] == nil || fmt.Sprint(offline[name]) != fmt.Sprint(online[name]) {
				t.Errorf("%s is %v offline and %v from the ledger", name, offline[name], online[name])
			}
		}
	}
	u.authorize(1, signed, "--json").says(`"reason":"replayed"`)
}

func TestEveryKindOfKeySignsWhatItsPolicyEntryAccepts(t *testing.T) {
	u := offline(t)
	for algorithm, profile := range map[string]string{"Ed25519": "agent-guild", "ES256": "jws"} {
		entry := u.run(0, "envelope", "keygen", "--algorithm", algorithm, algorithm).out
		_, did, _ := strings.Cut(entry, "- id:")
		u.write("policy.yaml", fmt.Sprintf("%sreceivers: [{recipient: %q, profile: %s, purposes: [pay], issuers: [%q]}]", entry, shop, profile, strings.TrimSpace(did)))
		u.verify(0, u.piping(message("m")).run(0, "envelope", "sign", "--profile", profile, "--key", algorithm,
			"--caller", "agent://buyer", "--recipient", shop, "--purpose", "pay", "-").out)
	}
}

func TestDigestIsOfTheCanonicalFormLessTheEnvelope(t *testing.T) {
	u := offline(t)
	const canonical = `{"messageId":"m","parts":[{"text":"pay the café"}],"role":"ROLE_USER"}`
	u = u.piping(u.sign("m"))
	if got := u.run(0, "envelope", "digest", "--canonical", "-").out; got != canonical {
		t.Errorf("got %s", got)
	}
	u.run(0, "envelope", "digest", "-").says(fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(canonical))))
}

func TestUnsignedFilesMeanTheSameHoweverTheyAreSaved(t *testing.T) {
	u := admin(t)
	files := map[string]string{"policy.yaml": u.read("policy.yaml"), "issuer.jwk": u.read("issuer.jwk"), "m.json": message("m") + "\n"}
	for _, save := range []func(string) (string, error){
		func(text string) (string, error) { return "\ufeff\r\n" + strings.ReplaceAll(text, "\n", "\r\n"), nil },
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String,
	} {
		for name, text := range files {
			u.write(name, must(save(text)))
		}
		u.run(0, "policy", "apply", "policy.yaml").says("Nothing to change")
		u.verify(0, u.run(0, append(slices.Clone(signArgs), "m.json")...).out)
	}
}
