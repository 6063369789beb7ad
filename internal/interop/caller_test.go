package interop

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/replay-ledger/ledgerd/client/a2a/issuer"
	"github.com/replay-ledger/ledgerd/client/a2a/sender"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/taint"
)

// An order tells a caller to fetch the card at URL and send one message, which is labelled pii.
type order struct {
	URL       string                `json:"url"`
	Version   string                `json:"version"`
	Binding   a2a.TransportProtocol `json:"binding"`
	Stream    bool                  `json:"stream"`
	MessageID string                `json:"messageId"`
	Text      string                `json:"text"`
	// Activate is for the SDK's own header, and Extensions for Message.extensions.
	Activate   []string `json:"activate,omitempty"`
	Extensions []string `json:"extensions,omitempty"`

	// Bare leaves the SDK without our sender, which the rest configures.
	Bare     bool   `json:"bare"`
	Attempts int    `json:"attempts"`
	Purpose  string `json:"purpose"`
	Caller   string `json:"caller"`
	Key      string `json:"key"`
	// IssuerURL and Token, if set, are used in place of Key.
	IssuerURL string `json:"issuerUrl"`
	Token     string `json:"token"`
}

// A report is what came of an order.
type report struct {
	// Events are in the SDK's own types.
	Events []json.RawMessage
	Error  string
	// Verdict is a refusal's reason or else its outcome, or the TypeScript code of a sender's error.
	Verdict, Acquisition, IdempotencyKey string
}

// A caller is an SDK's client, speaking one version of A2A.
type caller struct {
	version string
	// jsSDK is empty for a2a-go.
	jsSDK string
}

var callers = []caller{{"1.0", ""}, {"0.3", ""}, {"1.0", "1.x"}, {"0.3", "1.x"}, {"0.3", "0.3"}}

func (c caller) String() string {
	if c.jsSDK == "" {
		return "a2a-go speaking " + c.version
	}
	return fmt.Sprintf("js %s speaking %s", c.jsSDK, c.version)
}

// A route is a caller on one binding, plain or streaming.
type route struct {
	order
	send func(order) report
}

// eachRoute starts the caller, and runs a subtest for each of its routes.
func (c caller) eachRoute(t *testing.T, test func(*testing.T, route)) {
	send := func(o order) report { return sendWithGo(t.Context(), o) }
	if c.jsSDK != "" {
		url := startScript(t, "caller.ts", c.jsSDK)
		send = func(o order) (r report) {
			if text := fetch(url, must(json.Marshal(o))); json.Unmarshal(text, &r) != nil {
				r.Error = string(text)
			}
			return r
		}
	}
	for _, binding := range []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON} {
		for mode, stream := range map[string]bool{"plain": false, "streaming": true} {
			t.Run(string(binding)+" "+mode, func(t *testing.T) {
				test(t, route{order{Version: c.version, Binding: binding, Stream: stream}, send})
			})
		}
	}
}

// fetch posts JSON, or with none makes a GET.
func fetch(url string, body []byte) []byte {
	req := must(http.NewRequest(http.MethodGet, url, bytes.NewReader(body)))
	if body != nil {
		req.Method, req.Header = http.MethodPost, http.Header{"Content-Type": {"application/json"}}
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	return must(io.ReadAll(resp.Body))
}

func (o order) sender() sender.Sender {
	s := sender.Sender{Issuer: &issuer.Remote{URL: o.IssuerURL, Token: o.Token}, Purpose: o.Purpose, Attempts: o.Attempts}
	if o.IssuerURL == "" {
		s.Issuer = issuer.Local{Key: must(envelope.ParsePrivateKey([]byte(o.Key))), Caller: o.Caller}
	}
	return s
}

func sendWithGo(ctx context.Context, o order) report {
	resolver := agentcard.NewResolver(http.DefaultClient)
	if o.Version == "0.3" {
		resolver.CardParser = a2av0.NewAgentCardParser()
	}
	card, err := resolver.Resolve(ctx, o.URL, agentcard.WithRequestHeader("A2A-Version", o.Version))
	if err != nil {
		return failed(err)
	}
	card.SupportedInterfaces = slices.DeleteFunc(card.SupportedInterfaces, func(i *a2a.AgentInterface) bool {
		return i.ProtocolBinding != o.Binding || !strings.HasPrefix(string(i.ProtocolVersion), o.Version)
	})
	if o.Bare {
		return o.sendTo(ctx, card, a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{}), a2av0.WithRESTTransport(a2av0.RESTTransportConfig{}))
	}
	return o.sendTo(ctx, card, o.sender().Options()...)
}

func (o order) sendTo(ctx context.Context, card *a2a.AgentCard, options ...a2aclient.FactoryOption) (r report) {
	client, err := a2aclient.NewFromCard(ctx, card, options...)
	if err != nil {
		return failed(err)
	}
	defer func() { _ = client.Destroy() }()
	if o.Activate != nil {
		ctx = a2aclient.AttachServiceParams(ctx, a2aclient.ServiceParams{a2a.SvcParamExtensions: o.Activate})
	}
	data := map[string]any{"ratio": 0.1, "tiny": 1e-7, "huge": 1e21, "nested": map[string]any{"<é>": []any{nil, true}}}
	request := &a2a.SendMessageRequest{Message: &a2a.Message{
		ID: o.MessageID, Role: a2a.MessageRoleUser, Extensions: o.Extensions, Metadata: taint.AddToMetadata(nil, taint.PII),
		Parts: a2a.ContentParts{a2a.NewTextPart(o.Text), a2a.NewDataPart(data), a2a.NewRawPart([]byte{0xfb, 0xff})},
	}}
	events := client.SendStreamingMessage(ctx, request)
	if !o.Stream {
		events = func(yield func(a2a.Event, error) bool) { yield(client.SendMessage(ctx, request)) }
	}
	for event, err := range events {
		if err != nil {
			failure := failed(err)
			failure.Events = r.Events
			return failure
		}
		r.Events = append(r.Events, must(json.Marshal(event)))
	}
	return r
}

func failed(err error) report {
	r := report{Error: err.Error()}
	if refusal, is := errors.AsType[*sender.Refusal](err); is {
		r.Verdict = cmp.Or(string(refusal.Reason), string(refusal.Outcome))
		r.Acquisition, r.IdempotencyKey = refusal.Acquisition, refusal.IdempotencyKey
	}
	for code, sentinel := range map[string]error{"untrusted_card": sender.ErrUntrustedCard, "no_echo": sender.ErrNoEcho, "unavailable": sender.ErrUnavailable} {
		if errors.Is(err, sentinel) {
			r.Verdict = code
		}
	}
	return r
}
