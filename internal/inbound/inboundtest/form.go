package inboundtest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/ledgertest"
	"github.com/replay-ledger/ledgerd/taint"
)

// URI is that of the envelope extension.
var URI = envelope.JWS.Defaults().ExtensionURI

// A Form is one way of sending a message over HTTP.
type Form struct{ REST, Is03, Stream bool }

// Forms are all of them. The zero Form is a plain JSON-RPC call of A2A 1.0.
var Forms = []Form{
	{}, {Stream: true}, {REST: true}, {REST: true, Stream: true},
	{Is03: true}, {Is03: true, Stream: true}, {Is03: true, REST: true}, {Is03: true, REST: true, Stream: true},
}

func pick[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func (f Form) String() string {
	return pick(f.REST, "rest", "jsonrpc") + pick(f.Is03, "-0.3", "-1.0") + pick(f.Stream, "-stream", "")
}

// Interface is the form's entry on a card.
func (f Form) Interface(origin string) *a2a.AgentInterface {
	return &a2a.AgentInterface{
		URL:             origin + pick(f.REST, "/rest", "/rpc") + pick(f.Is03, "03", ""),
		ProtocolBinding: pick(f.REST, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolJSONRPC),
		ProtocolVersion: pick(f.Is03, "0.3", a2a.Version),
	}
}

// Header is the form's spelling of the extensions header.
func (f Form) Header() string { return pick(f.Is03, "X-A2A-Extensions", "A2A-Extensions") }

// Message writes a message, with more members if they are given.
func (f Form) Message(id string, members ...string) string {
	body := `"role":"ROLE_USER","parts":[{"text":"pay"}]`
	if f.Is03 {
		body = pick(f.REST, `"role":"ROLE_USER","content":[{"text":"pay"}]`, `"kind":"message","role":"user","parts":[{"kind":"text","text":"pay"}]`)
	}
	return fmt.Sprintf(`{"messageId":%q,%s}`, id, strings.Join(append([]string{body}, members...), ","))
}

// Signed is Message with an envelope for the ledger's first receiver.
func (f Form) Signed(ledger *ledgertest.Ledger, id string, members ...string) string {
	return string(ledger.Sign(f.Message(id, members...), envelope.Claims{}).Message)
}

// Labelled is the member that gives a message these labels.
func Labelled(labels ...string) string {
	text, _ := json.Marshal(taint.SetInMetadata(nil, labels)) // strings always encode
	return `"metadata":` + string(text)
}

// Request is an HTTP request, as it will be written.
type Request struct {
	Method, URL, Body string
	Header            http.Header
}

// Send makes the request that sends a message and activates the extension.
func (f Form) Send(origin, message string) Request {
	r := Request{Method: http.MethodPost, URL: f.Interface(origin).URL, Body: `{"message":` + message + `}`, Header: http.Header{}}
	verb := pick(f.Stream, "stream", "send")
	if f.REST {
		r.URL += pick(f.Is03, "/v1", "") + "/message:" + verb
	} else {
		r.Body = RPC(pick(f.Is03, "message/"+verb, pick(f.Stream, "SendStreamingMessage", "SendMessage")), r.Body)
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", pick(f.Stream, "text/event-stream", "application/json"))
	r.Header.Set(f.Header(), URI)
	if !f.Is03 {
		r.Header.Set("A2A-Version", "1.0")
	}
	return r
}

// RPC writes a JSON-RPC call.
func RPC(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":"7","method":%q,"params":%s}`, method, params)
}

// Call makes a JSON-RPC request of A2A 1.0.
func Call(origin, method, params string) Request {
	r := Form{}.Send(origin, "")
	r.Body = RPC(method, params)
	return r
}

// Reply is the whole of an answer.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Open sends the request, and returns when the answer's header has come.
func (r Request) Open(t testing.TB) *http.Response {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), r.Method, r.URL, strings.NewReader(r.Body))
	Must(t, err)
	if r.Header != nil {
		req.Header = r.Header
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	Must(t, err)
	return resp
}

// Do sends the request and reads the answer.
func (r Request) Do(t testing.TB) Reply {
	t.Helper()
	resp := r.Open(t)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	Must(t, err)
	return Reply{resp.StatusCode, resp.Header, string(body)}
}

// Values returns the reply's JSON, or that of each of its events.
func (r Reply) Values() (values []any) {
	texts := []string{r.Body}
	if r.Header.Get("Content-Type") == "text/event-stream" {
		texts = nil
		for line := range strings.Lines(r.Body) {
			if data, ok := strings.CutPrefix(line, "data:"); ok {
				texts = append(texts, data)
			}
		}
	}
	for _, text := range texts {
		var value any
		if json.Unmarshal([]byte(text), &value) == nil {
			values = append(values, value)
		}
	}
	return values
}

// Objects finds, at any depth, the reply's objects that have a member of this name.
func (r Reply) Objects(name string) (found []map[string]any) {
	var search func(any)
	search = func(value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				search(item)
			}
		case map[string]any:
			if _, ok := value[name]; ok {
				found = append(found, value)
			}
			for _, member := range value {
				search(member)
			}
		}
	}
	search(r.Values())
	return found
}

// Refusal returns the metadata of the reply's refusal, or nil.
func (r Reply) Refusal() map[string]any {
	if found := r.Objects("outcome"); len(found) > 0 {
		return found[0]
	}
	return nil
}

// Outcome is the refusal's "outcome/reason", or "ok" for an answer that is no error.
func (r Reply) Outcome() string {
	if refusal := r.Refusal(); refusal != nil {
		return strings.TrimSuffix(fmt.Sprintf("%v/%v", refusal["outcome"], refusal["reason"]), "/")
	}
	if r.Status != http.StatusOK || len(r.Objects("error")) > 0 {
		return fmt.Sprintf("HTTP %d", r.Status)
	}
	return "ok"
}

// Want ends the test unless the reply has this Outcome.
func (r Reply) Want(t testing.TB, outcome string) Reply {
	t.Helper()
	if r.Outcome() != outcome {
		t.Fatalf("got %s, want %s; the body is %.600s", r.Outcome(), outcome, r.Body)
	}
	return r
}

// LabelsOn returns the labels in a decoded object's own metadata, joined by commas.
func LabelsOn(object map[string]any) string {
	metadata, _ := object["metadata"].(map[string]any)
	return strings.Join(taint.FromMetadata(metadata), ",")
}
