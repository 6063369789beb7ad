package mismatch_test

import (
	"crypto/sha256"
	"strings"
	"testing"

	"github.com/replay-ledger/ledgerd/internal/mismatch"
)

func TestACauseIsNamedOnlyIfUndoingItGivesTheDigest(t *testing.T) {
	const sent = `{"role": "ROLE_USER", "messageId": "é<", "metadata": {"k": "envelope"}}`
	for _, c := range []struct{ hashed, sent, words string }{
		{`{"role":"ROLE_USER","messageId":"é<"}`, sent, "JSON.stringify"},
		{`{"messageId":"\u00e9<","role":"ROLE_USER"}`, sent, "outside ASCII"},
		{`{"messageId": "\u00e9<", "role": "ROLE_USER"}`, sent, "spaces after commas"},
		{`{"role": "ROLE_USER", "messageId": "\u00e9<"}`, sent, "unsorted"},
		{`{"messageId":"é\u003c","role":"ROLE_USER"}`, sent, "json.Marshal"},
		{`{"messageId":"é<","role":"ROLE_USER"}` + "\n", sent, "a newline"},
		{`{"messageId":"é<","role":"user"}`, sent, `signed as "user"`},
		{`{"contextId":"","messageId":"é<","role":"ROLE_USER"}`, sent, `"contextId" was signed`},
		{`{"messageId":"é<","metadata":{"dataTaint":{"labels":["pii"]}},"role":"ROLE_USER"}`, sent, `"pii" was removed`},
		{`{"messageId":"é<"}`, sent, `"/role" was added`},
		{`{"messageId":"m","parts":[2]}`, `{"messageId":"m","parts":[1,2]}`, `"/parts/0" was added`},
		{`{"messageId":"m"}`, `{"messageId":"m","parts":[],"taskId":""}`, "empty values were added"},
		{`{"messageId":"a\nb"}`, `{"messageId":"a\r\nb"}`, "CRLF"},
		{`{"messageId":"é"}`, `{"messageId":"e\u0301"}`, "NFD"},
		{`{"messageId":"a b"}`, `{"messageId":"a\u00a0b"}`, "no-break"},
		{`{"messageId":"other","role":"ROLE_USER"}`, sent, ""},
	} {
		got := mismatch.Cause([]byte(c.sent), "k", sha256.Sum256([]byte(c.hashed)))
		if !strings.Contains(got, c.words) || c.words == "" && got != "" {
			t.Errorf("for %s the cause is %q, want %q", c.hashed, got, c.words)
		}
	}
}

func TestTheSearchOfAWideMessageIsBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("it searches up to the bound")
	}
	wide := `{"messageId":"m","parts":[` + strings.Repeat("1,", 200_000) + `1]}`
	if got := mismatch.Cause([]byte(wide), "k", [32]byte{}); got != "" {
		t.Errorf("the cause is %q", got)
	}
}
