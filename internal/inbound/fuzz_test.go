package inbound_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/replay-ledger/ledgerd/internal/inbound"
	it "github.com/replay-ledger/ledgerd/internal/inbound/inboundtest"
)

// FuzzRead holds each request that may pass against encoding/json, the lenient parser of a2a-go.
func FuzzRead(f *testing.F) {
	for _, req := range twoReadings("", plain.Message("good")) {
		f.Add(req.Method, req.URL, req.Body)
	}
	for _, form := range it.Forms {
		req := form.Send("", form.Message("m", it.Labelled("pii"), `"taskId":"t","referenceTaskIds":["r"]`)+`,"configuration":{"historyLength":1}`)
		f.Add(req.Method, req.URL, req.Body)
	}
	f.Add(http.MethodPost, "/tasks/t:cancel", `{"id":"t"}`)
	f.Add(http.MethodPost, "/", it.RPC("GetTask", `{"id":"t"}`))
	f.Fuzz(func(t *testing.T, method, target, body string) {
		address, err := url.ParseRequestURI(target)
		if err != nil {
			return
		}
		passed, call := new(inbound.Receiver).Read(&http.Request{
			Method: method, URL: address, Header: http.Header{"Content-Type": {"application/json"}},
			Body: io.NopCloser(strings.NewReader(body)), ContentLength: -1,
		})
		if refusal := call.ErrorJSON(inbound.Outage("ledger", body)); !json.Valid(refusal) {
			t.Fatalf("the refusal is not JSON: %s", refusal)
		}
		if again, _ := io.ReadAll(passed.Body); string(again) != body {
			t.Fatalf("the body became %q", again)
		}
		if call.Problem() != nil {
			return
		}
		var lenient struct {
			Method  string
			Message json.RawMessage
			Params  struct{ Message json.RawMessage }
		}
		_ = json.NewDecoder(strings.NewReader(body)).Decode(&lenient) // it keeps what it could read
		var message json.RawMessage
		if name := strings.ToLower(lenient.Method); strings.Contains(name, "message") {
			message = lenient.Params.Message
		}
		if lenient.Message != nil {
			message = lenient.Message
		}
		if !bytes.Equal(message, call.MessageText()) && (call.Kind == inbound.Send || message != nil) || message != nil && call.Kind != inbound.Send {
			t.Fatalf("encoding/json finds the message %s, and we find %s in a call of kind %d", message, call.MessageText(), call.Kind)
		}
		var ids struct{ MessageID, TaskID string }
		if call.Kind == inbound.Send && (json.Unmarshal(message, &ids) != nil || ids.MessageID != call.Message.ID || ids.TaskID != call.Message.TaskID) {
			t.Fatalf("encoding/json finds the ids %+v in %s", ids, message)
		}
	})
}
