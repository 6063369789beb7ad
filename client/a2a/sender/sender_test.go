package sender_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/replay-ledger/ledgerd/client/a2a/issuer"
	"github.com/replay-ledger/ledgerd/client/a2a/sender"
	"github.com/replay-ledger/ledgerd/envelope"
)

// These tests show how a sender treats agents that misbehave. internal/interop has those that behave.

var (
	uri   = envelope.JWS.Defaults().ExtensionURI
	local = issuer.Local{Key: must(envelope.GenerateKey(envelope.ES256, "")), Caller: "agent://buyer"}
	buyer = sender.Sender{Issuer: local, Purpose: "order"}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A stage is a server that keeps the bodies which it was sent.
type stage struct {
	url    string
	mu     sync.Mutex
	bodies []string
}

func newStage(t *testing.T, answer func(w http.ResponseWriter, nth int)) *stage {
	s := new(stage)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.bodies = append(s.bodies, string(body))
		s.mu.Unlock()
		answer(w, len(s.seen()))
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *stage) seen() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bodies
}

func echo(w http.ResponseWriter, _ int) {
	w.Header().Set("A2A-Extensions", "urn:other, "+uri)
	fmt.Fprint(w, `{"message":{"messageId":"reply","role":"ROLE_AGENT","parts":[{"text":"done"}]}}`)
}

func cardOf(url string, binding a2a.TransportProtocol, changes map[string]any) *a2a.AgentCard {
	params := map[string]any{"metadata_key": uri, "context_protocol": "c", "recipient": url + "/a2a", "purposes": []string{"order"}}
	maps.Copy(params, changes)
	return &a2a.AgentCard{
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(url, binding)},
		Capabilities:        a2a.AgentCapabilities{Streaming: true, Extensions: []a2a.AgentExtension{{URI: uri, Params: params}}},
	}
}

func hello() *a2a.SendMessageRequest {
	return &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("hello"))}
}

func send(ctx context.Context, s sender.Sender, url string, changes map[string]any) error {
	client, err := a2aclient.NewFromCard(ctx, cardOf(url, a2a.TransportProtocolHTTPJSON, changes), s.Options()...)
	if err == nil {
		_, err = client.SendMessage(ctx, hello())
	}
	return err
}

func TestARetryResendsTheSameBytes(t *testing.T) {
	agent := newStage(t, func(w http.ResponseWriter, nth int) {
		switch nth {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			panic(http.ErrAbortHandler)
		case 3:
			w.WriteHeader(http.StatusBadGateway)
		default:
			echo(w, nth)
		}
	})
	if err := send(t.Context(), buyer, agent.url, nil); err != nil {
		t.Fatal(err)
	}
	// No two ES256 signatures are alike, so these would differ if the message had been signed again.
	if seen := agent.seen(); len(seen) != 4 || len(slices.Compact(slices.Clone(seen))) != 1 || !strings.Contains(seen[0], uri) {
		t.Errorf("the agent saw %q; want one signed body four times", seen)
	}
}

func TestAnOutageThatLastsIsNotARefusal(t *testing.T) {
	agent, s := newStage(t, func(w http.ResponseWriter, _ int) { w.WriteHeader(http.StatusServiceUnavailable) }), buyer
	s.Attempts = 2
	if err := send(t.Context(), s, agent.url, nil); !errors.Is(err, sender.ErrUnavailable) || len(agent.seen()) != 2 {
		t.Errorf("got %v after %d attempts; want ErrUnavailable after 2", err, len(agent.seen()))
	}
}

func TestOnlyAnErrorMayComeWithoutTheEcho(t *testing.T) {
	const result = `"message":{"messageId":"reply","role":"ROLE_AGENT","parts":[{"text":"done"}]}`
	const failure = `"error":{"code":401,"status":"UNAUTHENTICATED","message":"who are you"}`
	for body, want := range map[string]error{
		`{` + result + `}`:                 sender.ErrNoEcho,
		`{` + result + `,` + failure + `}`: sender.ErrNoEcho,
		`who are you`:                      a2a.ErrUnauthenticated,
	} {
		agent := newStage(t, func(w http.ResponseWriter, _ int) {
			if !json.Valid([]byte(body)) {
				w.WriteHeader(http.StatusUnauthorized)
			}
			fmt.Fprint(w, body)
		})
		if err := send(t.Context(), buyer, agent.url, nil); !errors.Is(err, want) || len(agent.seen()) != 1 {
			t.Errorf("%s: got %v after %d attempts; want %v at once", body, err, len(agent.seen()), want)
		}
	}
}

func TestEventsArriveWhileTheStreamIsOpen(t *testing.T) {
	agent := newStage(t, func(w http.ResponseWriter, nth int) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("A2A-Extensions", uri)
		fmt.Fprint(w, ": waiting\n\ndata: ")
		echo(w, nth)
		fmt.Fprint(w, "\n\n")
		w.(http.Flusher).Flush()
		<-t.Context().Done()
	})
	client := must(a2aclient.NewFromCard(t.Context(), cardOf(agent.url, a2a.TransportProtocolHTTPJSON, nil), buyer.Options()...))
	for event, err := range client.SendStreamingMessage(t.Context(), hello()) {
		if reply, ok := event.(*a2a.Message); !ok || reply.ID != "reply" {
			t.Errorf("got %v, %v; want the reply", event, err)
		}
		return
	}
	t.Error("the stream was empty")
}

func TestACardThatAsksForTooMuchGetsNothing(t *testing.T) {
	agent, ours, other := newStage(t, echo), newStage(t, echo), newStage(t, echo)
	for _, c := range []struct {
		param string
		value any
		pins  map[string]string
	}{
		{param: "recipient", value: other.url + "/a2a"},
		{param: "recipient", value: agent.url + "@victim.test"},
		{param: "recipient", value: strings.Replace(agent.url, "http", "https", 1)},
		{param: "recipient", value: "did:key:victim"},
		{param: "recipient", value: ""},
		{param: "recipient", value: "did:key:victim", pins: map[string]string{other.url: "did:key:victim"}},
		{param: "recipient", value: agent.url, pins: map[string]string{agent.url: "did:key:expected"}},
		{param: "acquisition", value: other.url},
		{param: "acquisition", value: map[string]any{"issue": other.url}},
		{param: "purposes", value: []string{"refund"}},
		{param: "metadata_key", value: "dataTaint"},
	} {
		for _, from := range []sender.Issuer{local, &issuer.Remote{URL: ours.url, Token: "secret"}} {
			s := sender.Sender{Issuer: from, Purpose: "order", Pins: c.pins}
			if err := send(t.Context(), s, agent.url, map[string]any{c.param: c.value}); !errors.Is(err, sender.ErrUntrustedCard) {
				t.Errorf("%+v: got %v; want ErrUntrustedCard", c, err)
			}
		}
	}
	if err := send(t.Context(), buyer, agent.url, map[string]any{"metadata_key": nil}); !errors.Is(err, sender.ErrNotOffered) {
		t.Errorf("got %v; want ErrNotOffered", err)
	}
	if n := len(agent.seen()) + len(ours.seen()) + len(other.seen()); n != 0 {
		t.Errorf("%d requests were made; want none", n)
	}
}

func TestAnAgentGuildCardIsSignedForOnceItIsPinned(t *testing.T) {
	agent, guild := newStage(t, echo), newStage(t, echo)
	s := sender.Sender{
		Issuer:  issuer.Local{Key: must(envelope.GenerateKey(envelope.Ed25519, "")), Caller: "did:key:buyer"},
		Purpose: "intent", Pins: map[string]string{agent.url: "did:key:agent"}, OtherIssuers: []string{guild.url},
	}
	err := send(t.Context(), s, agent.url, map[string]any{"recipient": "did:key:agent", "purposes": nil, "kind": "intent", "acquisition": guild.url})
	if err != nil || !strings.Contains(agent.seen()[0], "AgentGuildMachineEnvelope") || len(guild.seen()) != 0 {
		t.Errorf("got %v; the agent saw %q, and the other issuer %q", err, agent.seen(), guild.seen())
	}
}

func TestAgentsThatShareAHostCannotPassForEachOther(t *testing.T) {
	host, s := newStage(t, echo), buyer
	for _, rest := range []string{"", "agent://rest"} {
		s.Pins = map[string]string{host.url + "/a/": "agent://a", host.url + "/b": "agent://b"}
		if rest != "" {
			s.Pins[host.url+"/"] = rest
		}
		for path, want := range map[string]string{"/a": "agent://a", "/b": "agent://b", "/c": rest, "/a/../c": rest} {
			for _, named := range []string{"agent://a", "agent://b", "agent://rest", host.url + "/b", ""} {
				err := send(t.Context(), s, host.url+path, map[string]any{"recipient": named})
				if allowed := named == want && want != ""; allowed && err != nil || !allowed && !errors.Is(err, sender.ErrUntrustedCard) {
					t.Errorf("with the pins %v, %s named %q and got %v", s.Pins, path, named, err)
				}
			}
		}
	}
}

func TestARedirectGetsNothing(t *testing.T) {
	elsewhere := newStage(t, echo)
	agent := newStage(t, func(w http.ResponseWriter, _ int) {
		w.Header().Set("Location", elsewhere.url)
		w.WriteHeader(http.StatusTemporaryRedirect)
	})
	if err := send(t.Context(), buyer, agent.url, nil); !errors.Is(err, sender.ErrRedirected) || len(elsewhere.seen()) != 0 {
		t.Errorf("got %v, and %q went elsewhere; want ErrRedirected and nothing", err, elsewhere.seen())
	}
}

type cannedAnswer struct{ contentType, body string }

func (c cannedAnswer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {c.contentType}}, Body: io.NopCloser(strings.NewReader(c.body))}, nil
}

func FuzzNoResultGetsThroughWithoutTheEcho(f *testing.F) {
	const result = `{"message":{"messageId":"r","role":"ROLE_AGENT","parts":[]}}`
	f.Add(`{"error":{"code":-32602,"data":{"outcome":"envelope_required","extension":"e"}}}`, true)
	f.Add(`{"error":{"code":1},"task":{"id":"t","contextId":"c","status":{"state":"TASK_STATE_COMPLETED"}}}`, false)
	f.Add(`{"error":{"code":1},"Error":null,"Result":`+result+`}`, true)
	f.Add(`{"error":{"code":1}}`+"\n\ndata: "+result, false)
	f.Add(result, false)
	f.Fuzz(func(t *testing.T, body string, jsonRPC bool) {
		binding := map[bool]a2a.TransportProtocol{true: a2a.TransportProtocolJSONRPC, false: a2a.TransportProtocolHTTPJSON}[jsonRPC]
		answering := func(answer cannedAnswer) *a2aclient.Client {
			s := buyer
			s.HTTPClient = &http.Client{Transport: answer}
			return must(a2aclient.NewFromCard(t.Context(), cardOf("https://agent.test", binding, nil), s.Options()...))
		}
		if got, err := answering(cannedAnswer{"application/json", body}).SendMessage(t.Context(), hello()); err == nil {
			t.Errorf("got the result %v", got)
		}
		failed := false
		for got, err := range answering(cannedAnswer{"text/event-stream", "data: " + body + "\n\n"}).SendStreamingMessage(t.Context(), hello()) {
			if failed = err != nil; !failed {
				t.Errorf("got the event %v", got)
			}
		}
		if !failed {
			t.Error("the stream ended as if all were well")
		}
	})
}
