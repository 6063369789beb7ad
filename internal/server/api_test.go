package server_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

// These tests speak plain JSON, as curl would.

const message = `{"messageId":"m-1","role":"ROLE_USER","parts":[{"text":"ship order 17"}]}`

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type caller struct {
	ledger *ledgertest.Ledger
	token  string
}

func admin(ledger *ledgertest.Ledger) caller { return caller{ledger, ledger.AdminToken} }

// post sends a string as it is, and anything else as JSON. A method without a service is the LedgerService's.
func (c caller) post(method string, body any, headers ...string) object {
	text, ok := body.(string)
	if !ok {
		text = string(must(json.Marshal(body)))
	}
	if !strings.Contains(method, "/") {
		method = "LedgerService/" + method
	}
	status, answer := c.send(http.MethodPost, "/ledger.v1."+method, strings.NewReader(text), headers...)
	var decoded object
	if err := json.Unmarshal(answer, &decoded); err != nil {
		return object{"code": fmt.Sprint(status), "message": string(answer)}
	}
	return decoded
}

func (c caller) send(verb, path string, body io.Reader, headers ...string) (status int, answer []byte) {
	req := must(http.NewRequest(verb, c.ledger.URL+path, body))
	req.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, []byte(err.Error())
	}
	defer resp.Body.Close()
	return resp.StatusCode, must(io.ReadAll(resp.Body))
}

func body(r client.Request) object {
	return object{"recipient": r.Recipient, "messageJson": string(r.Message), "extensions": r.Extensions}
}

func with(o object, name string, value any) object {
	o[name] = value
	return o
}

func altered(r client.Request, old, replacement string) client.Request {
	r.Message = bytes.Replace(r.Message, []byte(old), []byte(replacement), 1)
	return r
}

// expect takes an error's code, a reason or an outcome, and words that the explanation must have.
func expect(t *testing.T, what string, answer object, want string, words ...string) {
	t.Helper()
	got, explanation := answer["code"], answer["message"]
	if got == nil {
		got, explanation = answer["reason"], answer["detail"]
	}
	if got == nil || got == "" {
		got = answer["outcome"]
	}
	if got == nil {
		got = "ok"
	}
	if got != want {
		t.Errorf("%s: got %.300v, want %s", what, answer, want)
	}
	for _, word := range words {
		if !strings.Contains(fmt.Sprint(explanation), word) {
			t.Errorf("%s: %q does not say %q", what, explanation, word)
		}
	}
}
