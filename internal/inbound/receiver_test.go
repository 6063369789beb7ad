package inbound_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/replay-ledger/ledgerd/envelope"
	it "github.com/replay-ledger/ledgerd/internal/inbound/inboundtest"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/ledgertest"
	"github.com/replay-ledger/ledgerd/taint"
)

const acquisition = "https://issuer.test/acquisition"

// shortTimeout is for a client whose ledger will be stopped.
const shortTimeout = 2 * time.Second

var plain it.Form

func eachForm(t *testing.T, test func(*testing.T, it.Form)) {
	for _, form := range it.Forms {
		t.Run(form.String(), func(t *testing.T) { test(t, form) })
	}
}

func TestAMessageRunsOnceInEveryForm(t *testing.T) {
	ledger := ledgertest.New(t, ledgertest.Receiver{AcquisitionURL: acquisition})
	it.EachFront(t, func(t *testing.T, front it.Front) {
		eachForm(t, func(t *testing.T, form it.Form) {
			agent, id := it.Start(t, ledger, front, it.Options{}), t.Name()
			signed := form.Signed(ledger, id)
			refused := func(req it.Request, outcome string) map[string]any {
				t.Helper()
				reply := req.Do(t).Want(t, outcome)
				status, media := http.StatusOK, "application/json"
				if form.REST {
					status = http.StatusBadRequest
				} else if form.Stream {
					media = "text/event-stream"
				}
				if reply.Status != status || reply.Header.Get("Content-Type") != media {
					t.Errorf("%s came as %d %s, want %d %s", outcome, reply.Status, reply.Header.Get("Content-Type"), status, media)
				}
				if r := reply.Refusal(); r["extension"] != it.URI || r["acquisition"] != acquisition || r["detail"] == "" {
					t.Errorf("the refusal does not say where to get an envelope: %v", r)
				}
				if echoed := reply.Header.Get(form.Header()) == it.URI; echoed == (outcome == "extension_required") {
					t.Errorf("%s has the echo %q", outcome, reply.Header.Get(form.Header()))
				}
				return reply.Refusal()
			}
			inactive := form.Send(agent.URL, signed)
			inactive.Header.Del(form.Header())
			refused(inactive, "extension_required")
			refused(form.Send(agent.URL, form.Message(id)), "envelope_required")
			refused(form.Send(agent.URL, strings.Replace(signed, `"pay"`, `"pay more"`, 1)), "envelope_rejected/payload_mismatch")
			old := ledger.Sign(form.Message(id), envelope.Claims{IssuedAt: time.Now().Add(-5 * time.Minute)})
			refused(form.Send(agent.URL, string(old.Message)), "envelope_rejected/expired")

			good := form.Send(agent.URL, signed)
			good.Header.Set(form.Header(), "urn:other, "+it.URI+","+taint.ExtensionURI)
			reply := good.Do(t).Want(t, "ok")
			if echo := reply.Header.Values(form.Header()); !slices.Equal(echo, []string{it.URI, taint.ExtensionURI}) || !strings.Contains(reply.Body, "done") {
				t.Errorf("the echo is %q and the body %s", echo, reply.Body)
			}
			replay := refused(form.Send(agent.URL, signed), "envelope_rejected/replayed")
			want := []it.Run{{MessageID: id, Caller: ledgertest.Caller, IdempotencyKey: fmt.Sprint(replay["idempotencyKey"])}}
			if !slices.Equal(agent.Runs(), want) || agent.Requests() != 1 || replay["position"] == nil {
				t.Errorf("ran %v in %d requests, want %v; the replay was told %v", agent.Runs(), agent.Requests(), want, replay)
			}
		})
	})
}

func TestTheSDKsClientsReadARefusalAsInvalidParams(t *testing.T) {
	ledger := ledgertest.New(t)
	it.EachFront(t, func(t *testing.T, front it.Front) {
		agent := it.Start(t, ledger, front, it.Options{})
		eachForm(t, func(t *testing.T, form it.Form) {
			card := &a2a.AgentCard{SupportedInterfaces: []*a2a.AgentInterface{form.Interface(agent.URL)}, Capabilities: a2a.AgentCapabilities{Streaming: true}}
			client, err := a2aclient.NewFromCard(t.Context(), card,
				a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{}), a2av0.WithRESTTransport(a2av0.RESTTransportConfig{}))
			it.Must(t, err)
			req := &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("pay"))}
			if form.Stream {
				for _, err = range client.SendStreamingMessage(t.Context(), req) {
					break
				}
			} else {
				_, err = client.SendMessage(t.Context(), req)
			}
			if !errors.Is(err, a2a.ErrInvalidParams) || !strings.Contains(err.Error(), "extension_required") {
				t.Errorf("got %v", err)
			}
		})
	})
}

func TestRacingReplicasRunAMessageOnce(t *testing.T) {
	ledger := ledgertest.New(t)
	replicas := []*it.Agent{it.Start(t, ledger, it.Middleware, it.Options{}), it.Start(t, ledger, it.Gate, it.Options{})}
	const messages = 20
	var senders sync.WaitGroup
	for i := range messages {
		signed := plain.Signed(ledger, fmt.Sprint("m", i))
		for try := range 6 {
			senders.Go(func() { plain.Send(replicas[try%2].URL, signed).Do(t) })
		}
	}
	senders.Wait()
	runs, distinct := append(replicas[0].Runs(), replicas[1].Runs()...), map[string]bool{}
	for _, run := range runs {
		distinct[run.MessageID] = true
	}
	if len(runs) != messages || len(distinct) != messages {
		t.Errorf("%d runs of %d messages, want %d of each", len(runs), len(distinct), messages)
	}
}

func TestAnOutageIsRetryableAndNothingRuns(t *testing.T) {
	ledger := ledgertest.New(t, ledgertest.Receiver{}, ledgertest.Receiver{Recipient: "https://small.test", Capacity: 1})
	retryable := func(t *testing.T, reply it.Reply, outcome string) {
		t.Helper()
		if reply.Want(t, outcome); reply.Status != http.StatusServiceUnavailable || reply.Header.Get("Retry-After") == "" {
			t.Errorf("got %d with the header %v", reply.Status, reply.Header)
		}
	}
	small := envelope.Claims{Recipient: "https://small.test"}
	_, err := ledger.Client.Authorize(t.Context(), ledger.Sign(plain.Message("first"), small))
	it.Must(t, err)
	agents := map[it.Front]*it.Agent{}
	for _, front := range []it.Front{it.Middleware, it.Gate} {
		agents[front] = it.Start(t, ledger, front, it.Options{Recipient: small.Recipient, Timeout: shortTimeout})
		retryable(t, plain.Send(agents[front].URL, string(ledger.Sign(plain.Message("second"), small).Message)).Do(t), "unavailable/full")
	}
	ledger.Stop()
	var senders sync.WaitGroup
	for _, agent := range agents {
		for _, form := range it.Forms {
			senders.Go(func() { retryable(t, form.Send(agent.URL, form.Signed(ledger, "third")).Do(t), "unavailable/ledger") })
		}
	}
	senders.Wait()
	for front, agent := range agents {
		if agent.Requests() > 0 {
			t.Errorf("%d requests got past the %s", agent.Requests(), front)
		}
	}
}

func TestObserveModeCountsAndRefusesNothing(t *testing.T) {
	it.EachFront(t, func(t *testing.T, front it.Front) {
		ledger := ledgertest.New(t)
		agent := it.Start(t, ledger, front, it.Options{Observe: true, RefuseLabels: []string{taint.Secret}})
		send := func(message string, wantEcho bool) it.Reply {
			t.Helper()
			reply := plain.Send(agent.URL, message).Do(t).Want(t, "ok")
			if echoed := reply.Header.Get(plain.Header()) != ""; echoed != wantEcho {
				t.Errorf("echoed is %v for %s", echoed, message)
			}
			return reply
		}
		signed := plain.Signed(ledger, "signed")
		send(signed, true)
		send(signed, false)
		if got := it.LabelsOn(send(plain.Message("bare", it.Labelled(taint.PII)), false).Objects("role")[0]); got != taint.PII {
			t.Errorf("the answer to a message without an envelope has the labels %q", got)
		}
		send(plain.Signed(ledger, "secret", it.Labelled(taint.Secret)), true)
		odd := plain.Send(agent.URL, plain.Message("odd", it.Labelled(taint.PII)))
		odd.Header.Set("Content-Type", "text/plain")
		odd.Do(t).Want(t, "ok")
		ledger.Stop()
		send(plain.Signed(ledger, "during the outage"), false)

		want := map[string]uint64{
			"authorized": 2, "envelope_rejected/replayed": 1, "envelope_required": 1, "label_refused/tainted": 1,
			"request_refused/unrecognised": 1, "unavailable/ledger": 1,
		}
		if got := agent.Counts(); !maps.Equal(got, want) {
			t.Errorf("counted %v, want %v", got, want)
		}
		if runs := agent.Runs(); len(runs) != 6 || runs[0].Caller != ledgertest.Caller || runs[1].Caller != "" {
			t.Errorf("ran %v; want six, and no caller vouched for in the replay", runs)
		}
	})
}

func TestWhatTheAgentWouldRefuseCostsNoEnvelope(t *testing.T) {
	ledger := ledgertest.New(t)
	it.EachFront(t, func(t *testing.T, front it.Front) {
		agent := it.Start(t, ledger, front, it.Options{EditCard: func(card *a2a.AgentCard) {
			card.Capabilities = a2a.AgentCapabilities{Extensions: []a2a.AgentExtension{{URI: "urn:needed", Required: true}}}
			card.SupportedInterfaces = card.SupportedInterfaces[:1]
		}})
		signed := plain.Signed(ledger, t.Name())
		send := func(form it.Form, more string) it.Request {
			req := form.Send(agent.URL, signed+more)
			req.Header.Add(form.Header(), "urn:needed")
			return req
		}
		wrongVersion := send(plain, "")
		wrongVersion.Header.Set("A2A-Version", "2.0")
		for _, req := range []it.Request{
			plain.Send(agent.URL, signed), send(it.Form{Stream: true}, ""), send(it.Form{REST: true}, ""), wrongVersion,
			send(plain, `,"configuration":{"taskPushNotificationConfig":{"url":"https://sender.test/hook"}}`),
		} {
			req.Do(t).Want(t, "request_refused/unsupported")
		}
		for _, more := range []string{`,"configuration":7`, `,"configuration":{"historyLength":"all"}`, `,"metadata":[]`} {
			send(plain, more).Do(t).Want(t, "envelope_rejected/malformed")
		}
		if front == it.Middleware {
			lost := send(plain, "")
			lost.URL += "-elsewhere"
			lost.Do(t).Want(t, "HTTP 404")
		}
		send(plain, "").Do(t).Want(t, "ok")
	})
}

func TestTheLargestMessagePassesAndALargerDoesNot(t *testing.T) {
	ledger := ledgertest.New(t)
	it.EachFront(t, func(t *testing.T, front it.Front) {
		agent := it.Start(t, ledger, front, it.Options{})
		padding := func(size int) string { return `"padding":"` + strings.Repeat("x", size) + `"` }
		plain.Send(agent.URL, plain.Signed(ledger, t.Name(), padding(limit.MessageBytes-2000))).Do(t).Want(t, "ok")
		plain.Send(agent.URL, plain.Message("big", padding(limit.MessageBytes))).Do(t).Want(t, "request_refused/too_large")
		plain.Send(agent.URL, plain.Message("deep", `"x":`+strings.Repeat("[", 200)+strings.Repeat("]", 200))).Do(t).Want(t, "request_refused/too_large")
	})
}

func TestTheCardListsBothExtensionsAndLeadsToTheFront(t *testing.T) {
	ledger := ledgertest.New(t, ledgertest.Receiver{AcquisitionURL: acquisition})
	it.EachFront(t, func(t *testing.T, front it.Front) {
		agent := it.Start(t, ledger, front, it.Options{})
		card, err := agentcard.DefaultResolver.Resolve(t.Context(), agent.URL)
		it.Must(t, err)
		want := fmt.Sprint(map[string]any{
			"acquisition": acquisition, "context_protocol": envelope.JWS.Defaults().ContextProtocol, "metadata_key": it.URI,
			"profile": "jws", "purposes": []string{ledgertest.Purpose}, "recipient": ledgertest.Recipient,
		})
		if e := card.Capabilities.Extensions; len(e) != 2 || e[0].URI != it.URI || fmt.Sprint(e[0].Params) != want || e[1].URI != taint.ExtensionURI {
			t.Errorf("the extensions are %v", e)
		}
		if i := card.SupportedInterfaces; len(i) != 4 || *i[3] != *(it.Form{REST: true, Is03: true}).Interface(agent.URL) {
			t.Errorf("the interfaces are %v", i)
		}
	})
}
