package inbound_test

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"net/url"
	"strings"
	"testing"

	it "github.com/replay-ledger/ledgerd/internal/inbound/inboundtest"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

// twoReadings returns requests in which some parser or router finds a message that a simple filter
// misses. The message good has an envelope, and the others have none.
func twoReadings(origin, good string) map[string]it.Request {
	evil, evil03 := plain.Message("evil"), it.Form{Is03: true}.Message("evil")
	post := func(path, body string, header ...string) it.Request {
		req := plain.Send(origin, "")
		req.URL, req.Body = origin+path, body
		for i := 0; i < len(header); i += 2 {
			req.Header.Set(header[i], header[i+1])
		}
		return req
	}
	as := func(method string, req it.Request) it.Request {
		req.Method = method
		return req
	}
	rpc := func(members string) it.Request { return post("/rpc", `{"jsonrpc":"2.0","id":1,`+members+`}`) }
	params := func(members string) it.Request { return rpc(`"method":"SendMessage","params":{` + members + `}`) }
	rest := `{"message":` + evil + `}`
	send := it.RPC("SendMessage", rest)
	var zipped, wide bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write([]byte(send))
	zipper.Close()
	for _, b := range []byte(send) {
		wide.Write([]byte{b, 0})
	}
	return map[string]it.Request{
		"METHOD alone":          rpc(`"METHOD":"SendMessage","params":` + rest),
		"METHOD after method":   rpc(`"method":"GetTask","METHOD":"SendMessage","params":` + rest),
		"method twice":          rpc(`"method":"GetTask","method":"SendMessage","params":` + rest),
		"method twice, escaped": rpc(`"method":"GetTask","\u006dethod":"SendMessage","params":` + rest),
		"method in lower case":  rpc(`"method":"sendmessage","params":` + rest),
		"params twice":          rpc(`"method":"SendMessage","params":{"message":` + good + `},"params":` + rest),
		"Params":                rpc(`"method":"SendMessage","params":{"message":` + good + `},"Params":` + rest),
		"params by position":    rpc(`"method":"SendMessage","params":[` + evil + `]`),
		"Message alone":         params(`"Message":` + evil),
		"Message after message": params(`"message":` + good + `,"Message":` + evil),
		"meſſage":               params(`"message":` + good + `,"meſſage":` + evil),
		"message twice":         params(`"message":` + good + `,"message":` + evil),
		"message twice, first":  params(`"message":` + evil + `,"message":` + good),
		"request":               post("/rest/message:send", `{"message":`+good+`,"request":`+evil+`}`),
		"REST Message":          post("/rest/message:send", `{"message":`+good+`,"Message":`+evil+`}`),
		"message_id alone":      params(`"message":` + strings.Replace(good, "messageId", "message_id", 1)),
		"message_id too":        params(`"message":{"message_id":"evil",` + good[1:]),
		"no id":                 post("/rpc", `{"jsonrpc":"2.0","method":"SendMessage","params":`+rest+`}`),
		"no id in 0.3":          post("/rpc03", `{"jsonrpc":"2.0","method":"message/send","params":{"message":`+evil03+`}}`, "A2A-Version", "0.3"),
		"a null id":             post("/rpc", `{"jsonrpc":"2.0","id":null,"method":"SendMessage","params":`+rest+`}`),
		"a batch":               post("/rpc", "["+send+"]"),
		"a second value":        post("/rpc", it.RPC("GetTask", `{"id":"t"}`)+send),
		"trailing text":         post("/rpc", send+"x"),
		"a byte order mark":     post("/rpc", "\ufeff"+send),
		"%3A":                   post("/rest/message%3Asend", rest),
		"%3a in a stream":       post("/rest/message%3astream", rest),
		"%3A round a read":      post("/rest/message%3Asend", it.RPC("GetTask", `{"id":"t"}`)),
		"%2F":                   post("/rest%2Fmessage:send", rest),
		"upper case":            post("/rest/MESSAGE:SEND", rest),
		"a trailing slash":      post("/rest/message:send/", rest),
		"two slashes":           post("/rest//message:send", rest),
		"dots":                  post("/rest/tasks/../message:send", rest),
		"a matrix parameter":    post("/rest/message:send;x=/tasks/t:cancel", rest),
		"a tenant":              post("/tenant/acme/message:send", rest),
		"a tenant called tasks": post("/tenant/tasks/message:send", rest),
		"a read with a message": post("/rest/message:send", `{"jsonrpc":"2.0","id":1,"method":"GetTask","message":`+evil+`}`),
		"a call on a REST path": post("/rest/tasks/t:cancel", send),
		"a call on a send path": post("/rest/message:send", send),
		"text/plain":            post("/rpc", send, "Content-Type", "text/plain"),
		"a form":                post("/rpc", send, "Content-Type", "application/x-www-form-urlencoded"),
		"no type":               post("/rpc", send, "Content-Type", ""),
		"gzip":                  post("/rpc", zipped.String(), "Content-Encoding", "gzip"),
		"UTF-16":                post("/rpc", wide.String(), "Content-Type", "application/json; charset=utf-16le"),
		"UTF-16, undeclared":    post("/rpc", wide.String()),
		"UTF-7":                 post("/rpc", it.RPC("GetTask", `{"id":"+ACI-"}`), "Content-Type", "application/json; charset=utf-7"),
		"a GET with a body":     as(http.MethodGet, post("/rest/tasks/t", send)),
		"PUT":                   as(http.MethodPut, post("/rpc", send)),
		"a method override":     as(http.MethodGet, post("/rest/tasks/t", "", "X-HTTP-Method-Override", "POST")),
		"a path override":       as(http.MethodGet, post("/rest/tasks/t", "", "X_Original_URL", "/rest/message:send")),
		"a query":               as(http.MethodGet, post("/rest/tasks/t?method=SendMessage&params="+url.QueryEscape(rest), "")),
		"a WebSocket":           as(http.MethodGet, post("/rpc", "", "Upgrade", "websocket", "Connection", "Upgrade")),
		"gRPC":                  post("/lf.a2a.v1.A2AService/SendMessage", "\x00\x00\x00\x00\x00", "Content-Type", "application/grpc"),
		"Connect":               post("/lf.a2a.v1.A2AService/SendMessage", rest),
	}
}

func TestNoRequestWithTwoReadingsGetsThrough(t *testing.T) {
	ledger := ledgertest.New(t)
	it.EachFront(t, func(t *testing.T, front it.Front) {
		agent, good := it.Start(t, ledger, front, it.Options{}), plain.Signed(ledger, t.Name())
		for name, req := range twoReadings(agent.URL, good) {
			before := agent.Requests()
			if reply := req.Do(t); agent.Requests() > before || reply.Refusal() == nil && reply.Status != http.StatusNotFound {
				t.Errorf("%s got through, or got no refusal: %d %s", name, reply.Status, reply.Body)
			}
		}
		// A signature does not make a second spelling safe, since the ledger would record the first.
		for _, member := range []string{`"message_id":"other"`, `"MessageID":"other"`, `"task_id":"t"`, `"Parts":[{"text":"x"}]`, `"content":[{"text":"x"}]`, `"METADATA":{}`} {
			plain.Send(agent.URL, plain.Signed(ledger, "spelt", member)).Do(t).Want(t, "envelope_rejected/malformed")
		}
		// None of that has cost the good message its envelope, and a tenant is no bar to it.
		req := it.Form{REST: true}.Send(agent.URL, good)
		req.URL = agent.URL + "/tenant/acme/message:send"
		if req.Do(t).Want(t, "ok"); len(agent.Runs()) != 1 || agent.Requests() != 1 {
			t.Errorf("ran %v", agent.Runs())
		}
	})
}

// With nothing enforced, the same requests do reach a2a-go's executor, so the test above means something.
func TestTwoReadingsFoolAnUnprotectedAgent(t *testing.T) {
	ledger := ledgertest.New(t)
	agent := it.Start(t, ledger, it.Middleware, it.Options{Observe: true})
	requests := twoReadings(agent.URL, plain.Signed(ledger, "good"))
	for _, name := range []string{"METHOD after method", "Message after message", "meſſage", "message twice", "%3A", "a tenant", "text/plain", "no id"} {
		before := len(agent.Runs())
		if requests[name].Do(t); len(agent.Runs()) != before+1 || agent.Runs()[before] != (it.Run{MessageID: "evil"}) {
			t.Errorf("%s ran %v", name, agent.Runs()[before:])
		}
	}
}

func TestCallsWithoutAMessagePass(t *testing.T) {
	ledger := ledgertest.New(t)
	it.EachFront(t, func(t *testing.T, front it.Front) {
		agent := it.Start(t, ledger, front, it.Options{Script: it.Converse})
		id := taskOf(plain.Send(agent.URL, plain.Signed(ledger, t.Name())).Do(t).Want(t, "ok"))
		v1 := http.Header{"A2a-Version": {"1.0"}}
		for _, req := range []it.Request{
			it.Call(agent.URL, "GetTask", `{"id":"`+id+`"}`),
			{Method: http.MethodGet, URL: agent.URL + "/rest/tasks/" + id + "?historyLength=1", Header: v1},
			{Method: http.MethodGet, URL: agent.URL + "/rest03/v1/tasks/" + id},
		} {
			if got := taskOf(req.Do(t).Want(t, "ok")); got != id {
				t.Errorf("%s returned the task %q", req.URL, got)
			}
		}
		cancel := it.Request{Method: http.MethodPost, URL: agent.URL + "/rest/tasks/absent:cancel", Header: v1}
		if reply := cancel.Do(t).Want(t, "HTTP 404"); !strings.Contains(reply.Body, "TASK_NOT_FOUND") {
			t.Errorf("cancelling gave %s", reply.Body)
		}
	})
}
