package gate_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/gate"
	it "github.com/replay-ledger/ledgerd/internal/inbound/inboundtest"
	"github.com/replay-ledger/ledgerd/ledgertest"
	"github.com/replay-ledger/ledgerd/taint"
)

// These tests put the gate before agents that no SDK would write. Package inbound tests it before a2a-go.

var (
	plain     it.Form
	streaming = it.Form{Stream: true}
)

const done = `{"message":{"messageId":"reply","role":"ROLE_AGENT","parts":[{"text":"done"}]}}`

func result(text string) string { return `{"jsonrpc":"2.0","id":"7","result":` + text + `}` }

func open(t *testing.T, ledger *ledgertest.Ledger, config gate.Config) *httptest.Server {
	t.Helper()
	config.Ledger, config.Recipient, config.Logger = it.Connect(t, ledger, ledgertest.Recipient, 0), ledgertest.Recipient, it.Quiet
	g, err := gate.New(t.Context(), config)
	it.Must(t, err)
	server := httptest.NewServer(g)
	t.Cleanup(server.Close)
	return server
}

// cardless serves an agent that has no card.
func cardless(agent http.HandlerFunc) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/.well-known/", http.NotFoundHandler())
	mux.Handle("/", agent)
	return mux
}

// before returns the URL of a gate before an agent.
func before(t *testing.T, ledger *ledgertest.Ledger, config gate.Config, agent http.Handler) string {
	t.Helper()
	upstream := httptest.NewServer(agent)
	t.Cleanup(upstream.Close)
	config.Upstream = upstream.URL
	return open(t, ledger, config).URL
}

func answering(body string) http.Handler {
	return cardless(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
}

func TestTheAgentHearsOnlyTheGatesVerdict(t *testing.T) {
	ledger, heard := ledgertest.New(t, ledgertest.Receiver{Purposes: []string{"pay, then ship"}}), make(chan http.Header, 1)
	origin := before(t, ledger, gate.Config{}, cardless(func(w http.ResponseWriter, req *http.Request) {
		heard <- req.Header
		fmt.Fprint(w, result(done))
	}))
	forge := func(req it.Request) http.Header {
		for _, name := range []string{"Ledger-Caller", "ledger-labels", "LEDGER_CALLER", "Ledger.Position", "Ledger-New"} {
			req.Header[name] = []string{"forged"}
		}
		req.Header.Set("Connection", "Ledger-Labels, Ledger-Caller")
		req.Header.Set("Authorization", "Bearer the sender's")
		req.Do(t).Want(t, "ok")
		header := <-heard
		if strings.Contains(fmt.Sprint(header), "forged") || header.Get("Authorization") != "Bearer the sender's" {
			t.Errorf("the agent heard %v", header)
		}
		return header
	}
	const caller = " agent://é,%41\r\nLedger-Purpose: other"
	signed := ledger.Sign(plain.Message("m", it.Labelled("pii", "a,b\n")), envelope.Claims{Caller: caller})
	header := forge(plain.Send(origin, string(signed.Message)))
	replay := plain.Send(origin, string(signed.Message)).Do(t).Refusal()
	for name, want := range map[string]any{
		"Ledger-Caller": caller, "Ledger-Purpose": "pay, then ship", "Ledger-Outcome": "authorized",
		"Ledger-Position": replay["position"], "Ledger-Idempotency-Key": replay["idempotencyKey"],
	} {
		if got, _ := url.PathUnescape(strings.Join(header.Values(name), "|")); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	if got := header.Get("Ledger-Labels"); got != "a%2Cb%0A,pii" {
		t.Errorf("Ledger-Labels is %q", got)
	}
	if header := forge(it.Call(origin, "GetTask", `{"id":"t"}`)); strings.Contains(fmt.Sprint(header), "Ledger") {
		t.Errorf("a call with no message has a verdict: %v", header)
	}

	flood := []string{taint.UntrustedExternal}
	for i := range 60 {
		flood = append(flood, fmt.Sprint("a:", i, strings.Repeat("é", 60)))
	}
	list := forge(plain.Send(origin, plain.Signed(ledger, "flood", it.Labelled(flood...)))).Get("Ledger-Labels")
	if len(list) > 4200 || !strings.HasSuffix(list, ","+taint.Overflow+","+taint.UntrustedExternal) {
		t.Errorf("a flood of labels gave %d bytes that end in %q", len(list), list[len(list)-60:])
	}
}

func TestAnAgentThatIsDownCostsNoEnvelope(t *testing.T) {
	ledger := ledgertest.New(t)
	first := httptest.NewServer(answering(result(done)))
	origin := open(t, ledger, gate.Config{Upstream: first.URL}).URL
	first.Close()
	req := plain.Send(origin, plain.Signed(ledger, "m"))
	if reply := req.Do(t).Want(t, "unavailable/upstream"); reply.Status != http.StatusServiceUnavailable ||
		reply.Header.Get("Retry-After") == "" || strings.Contains(reply.Body, first.Listener.Addr().String()) {
		t.Errorf("got %d %v %s", reply.Status, reply.Header, reply.Body)
	}
	listener, err := net.Listen("tcp", first.Listener.Addr().String())
	it.Must(t, err)
	second := &httptest.Server{Listener: listener, Config: &http.Server{Handler: answering(result(done))}}
	second.Start()
	defer second.Close()
	req.Do(t).Want(t, "ok")
}

func TestConnectionsAreKeptAndAMessageIsNeverWrittenTwice(t *testing.T) {
	ledger, peers := ledgertest.New(t), make(chan string, 100)
	origin := before(t, ledger, gate.Config{}, cardless(func(w http.ResponseWriter, req *http.Request) {
		peers <- req.RemoteAddr
		if req.Header.Get("Idempotency-Key") != "" {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, result(done))
	}))
	const calls = 20
	distinct := map[string]bool{}
	for i := range calls {
		plain.Send(origin, plain.Signed(ledger, fmt.Sprint(i))).Do(t).Want(t, "ok")
		distinct[<-peers] = true
	}
	// This header would have an http.Transport try again.
	req := plain.Send(origin, plain.Signed(ledger, "fatal"))
	req.Header.Set("Idempotency-Key", "k")
	reply := req.Do(t).Want(t, "unavailable/bad_reply")
	if len(distinct) == calls || len(peers) != 1 || reply.Status != http.StatusBadGateway || reply.Refusal()["idempotencyKey"] == nil {
		t.Errorf("%d connections, %d deliveries, and the answer %d %s", len(distinct), len(peers), reply.Status, reply.Body)
	}
}

func TestAReplyIsRecordedThoughItsSenderHasGone(t *testing.T) {
	ledger, arrived, left := ledgertest.New(t), make(chan struct{}), make(chan struct{})
	upstream := httptest.NewServer(cardless(func(w http.ResponseWriter, _ *http.Request) {
		close(arrived)
		<-left
		fmt.Fprint(w, result(done))
	}))
	defer upstream.Close()
	server := open(t, ledger, gate.Config{Upstream: upstream.URL})
	sent := plain.Send(server.URL, plain.Signed(ledger, "m", it.Labelled(taint.PII)))
	ctx, leave := context.WithCancel(t.Context())
	req := httptest.NewRequestWithContext(ctx, sent.Method, sent.URL, strings.NewReader(sent.Body))
	req.Header = sent.Header
	go func() {
		<-arrived
		leave()
		close(left)
	}()
	server.Config.Handler.ServeHTTP(httptest.NewRecorder(), req)
	if got := it.Recorded(t, ledger, &ledgerv1.Subject{MessageId: "reply"}); got != taint.PII {
		t.Errorf("the ledger has %q", got)
	}
}

func TestEachEventLeavesAsItComesAndAfterItsRecord(t *testing.T) {
	ledger, next, hungUp := ledgertest.New(t), make(chan string), make(chan struct{})
	origin := before(t, ledger, gate.Config{}, cardless(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		w.Header().Set("A2A-Extensions", "urn:agents-own, "+it.URI)
		for {
			w.(http.Flusher).Flush()
			select {
			case text := <-next:
				fmt.Fprint(w, text)
			case <-req.Context().Done():
				close(hungUp)
				return
			}
		}
	}))
	resp := streaming.Send(origin, plain.Signed(ledger, "m", it.Labelled(taint.PII))).Open(t)
	if echo := resp.Header.Values("A2A-Extensions"); !slices.Equal(echo, []string{"urn:agents-own", it.URI}) {
		t.Errorf("the echo is %q", echo)
	}
	lines := bufio.NewScanner(resp.Body)
	expect := func(want ...string) {
		t.Helper()
		for _, line := range want {
			if lines.Scan(); lines.Text() != line {
				t.Fatalf("got the line %q, want %q", lines.Text(), line)
			}
		}
	}
	next <- ": ping\r\n"
	expect(": ping")
	next <- "id: 1\r\ndata: {\"artifactUpdate\":{\"taskId\":\"t\",\r\n"
	next <- "data:\"artifact\":{\"artifactId\":\"a\",\"metadata\":{\"dataTaint\":{\"labels\":[\"secret\"]}}}}}\r\n\r\n"
	const both = `"metadata":{"dataTaint":{"labels":["pii","secret"]}}`
	expect("id: 1", `data: {"artifactUpdate":{`+both+`,"taskId":"t",`, `data: "artifact":{"artifactId":"a",`+both+`}}}`, "")
	if got := it.Recorded(t, ledger, &ledgerv1.Subject{TaskId: "t", ArtifactId: "a"}); got != "pii,secret" {
		t.Errorf("the ledger has %q", got)
	}
	next <- "data: {\"statusUpdate\":{\"taskId\":\"t\",\"status\":{}}}\n\n"
	expect(`data: {"statusUpdate":{`+both+`,"taskId":"t","status":{}}}`, "")
	resp.Body.Close()
	<-hungUp
}

func TestWhatCannotBeLabelledDoesNotLeave(t *testing.T) {
	ledger := ledgertest.New(t)
	for name, c := range map[string]struct{ media, coding, body string }{
		"text":            {"text/plain", "", "the secret"},
		"cut short":       {"application/json", "", `{"message":{"parts":[{"text":"the secret"`},
		"compressed":      {"application/json", "br", `"the secret"`},
		"odd metadata":    {"application/json", "", `{"message":{"metadata":[],"parts":[{"text":"the secret"}]}}`},
		"too long":        {"application/json", "", `["the secret","` + strings.Repeat("x", 32<<20) + `"]`},
		"an event":        {"text/event-stream", "", "data: " + done + "\n\ndata: the secret\n\ndata: \"the secret\"\n\n"},
		"a lengthy event": {"text/event-stream", "", "data: [\"the secret\",\n" + strings.Repeat("data: "+strings.Repeat(" ", 1<<20)+"\n", 33) + "data: 1]\n\n"},
	} {
		t.Run(name, func(t *testing.T) {
			agent := cardless(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", c.media)
				w.Header().Set("Content-Encoding", c.coding)
				fmt.Fprint(w, c.body)
			})
			reply := streaming.Send(before(t, ledger, gate.Config{}, agent), plain.Signed(ledger, name)).Do(t).Want(t, "unavailable/bad_reply")
			if strings.Contains(reply.Body, "the secret") || strings.Contains(c.body, "done") != strings.Contains(reply.Body, "done") {
				t.Errorf("got %.300s", reply.Body)
			}
			if c.media != "text/event-stream" {
				if reply := plain.Send(before(t, ledger, gate.Config{Observe: true}, agent), plain.Message(name)).Do(t); reply.Body != c.body {
					t.Errorf("observe mode gave %.300s", reply.Body)
				}
			}
		})
	}
}

func TestASilentAgentIsGivenUpOn(t *testing.T) {
	ledger := ledgertest.New(t)
	origin := before(t, ledger, gate.Config{UpstreamTimeout: 50 * time.Millisecond}, cardless(func(w http.ResponseWriter, req *http.Request) {
		if body, _ := io.ReadAll(req.Body); strings.Contains(string(body), "Streaming") {
			w.Header().Set("Content-Type", "text/event-stream")
			w.(http.Flusher).Flush()
		}
		<-req.Context().Done()
	}))
	for _, form := range []it.Form{plain, streaming} {
		form.Send(origin, form.Signed(ledger, form.String())).Do(t).Want(t, "unavailable/bad_reply")
	}
}

func TestOutputsThatArePolledForAreLabelledAndRecorded(t *testing.T) {
	ledger := ledgertest.New(t)
	const finished = `{"id":"t","status":{"state":"completed"},"artifacts":[{"artifactId":"late","parts":[{"text":"x"}]}]}`
	agent := cardless(func(w http.ResponseWriter, req *http.Request) {
		switch body, _ := io.ReadAll(req.Body); {
		case strings.Contains(string(body), "SendMessage"):
			fmt.Fprint(w, result(`{"task":{"id":"t","status":{"state":"working"}}}`))
		case strings.Contains(string(body), "ListTasks"):
			fmt.Fprint(w, result(`{"tasks":[`+finished+`,{"id":"from before the gate","status":{}}]}`))
		default:
			fmt.Fprint(w, result(finished))
		}
	})
	// The second gate stands for a replica, or a restart.
	first, second := before(t, ledger, gate.Config{}, agent), before(t, ledger, gate.Config{}, agent)
	plain.Send(first, plain.Signed(ledger, "m", it.Labelled(taint.PII))).Do(t).Want(t, "ok")
	late := &ledgerv1.Subject{TaskId: "t", ArtifactId: "late"}
	reply := it.Call(second, "GetTask", `{"id":"t"}`).Do(t).Want(t, "ok")
	if got := it.LabelsOn(reply.Objects("artifactId")[0]) + " " + it.Recorded(t, ledger, late); got != "pii pii" {
		t.Errorf("the wire and the ledger have %q", got)
	}
	it.Flag(t, ledger, "m", taint.Secret)
	if got := it.Recorded(t, ledger, late); got != "pii,secret" {
		t.Errorf("after a flag, the ledger has %q", got)
	}
	tasks := it.Call(first, "ListTasks", `{}`).Do(t).Want(t, "ok").Objects("status")
	if got := it.LabelsOn(tasks[0]) + " " + it.LabelsOn(tasks[1]); got != "pii,secret "+taint.Unreadable {
		t.Errorf("the listed tasks have %q", got)
	}
	if got := it.Recorded(t, ledger, &ledgerv1.Subject{TaskId: "from before the gate"}); got != "unknown" {
		t.Errorf("reading an unknown task made it %q", got)
	}
}

func TestASubscriberGetsTheLabelsOfLaterTurns(t *testing.T) {
	ledger, next := ledgertest.New(t), make(chan string)
	agent := cardless(func(w http.ResponseWriter, req *http.Request) {
		if body, _ := io.ReadAll(req.Body); strings.Contains(string(body), "SendMessage") {
			fmt.Fprint(w, result(`{"task":{"id":"t","status":{}}}`))
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		w.(http.Flusher).Flush()
		for event := range next {
			fmt.Fprintf(w, "data: %s\n\n", result(event))
			w.(http.Flusher).Flush()
		}
	})
	here, elsewhere := before(t, ledger, gate.Config{}, agent), before(t, ledger, gate.Config{}, agent)
	plain.Send(here, plain.Signed(ledger, "1")).Do(t).Want(t, "ok")
	resp := it.Call(here, "SubscribeToTask", `{"id":"t"}`).Open(t)
	defer resp.Body.Close()
	defer close(next)
	lines := bufio.NewScanner(resp.Body)
	expect := func(appends bool, want string) {
		t.Helper()
		next <- fmt.Sprintf(`{"artifactUpdate":{"taskId":"t","append":%v,"artifact":{"artifactId":"a"}}}`, appends)
		lines.Scan()
		if event := (it.Reply{Body: strings.TrimPrefix(lines.Text(), "data:")}); it.LabelsOn(event.Objects("artifactId")[0]) != want {
			t.Errorf("got %s, want the labels %q", lines.Text(), want)
		}
		lines.Scan()
	}
	expect(false, "")
	size := it.LogSize(t, ledger)
	if expect(true, ""); it.LogSize(t, ledger) != size {
		t.Error("a further chunk cost a record")
	}
	plain.Send(here, plain.Signed(ledger, "2", `"taskId":"t"`, it.Labelled(taint.PII))).Do(t).Want(t, "ok")
	expect(true, "pii")
	plain.Send(elsewhere, plain.Signed(ledger, "3", `"taskId":"t"`, it.Labelled(taint.Secret))).Do(t).Want(t, "ok")
	expect(false, "pii,secret")
}

func TestPushNotificationsAndOtherPathsNeedLeave(t *testing.T) {
	ledger := ledgertest.New(t)
	for _, allowed := range []bool{false, true} {
		config, push, path := gate.Config{}, "request_refused/unsupported", "request_refused/unrecognised"
		if allowed {
			config, push, path = gate.Config{AllowPush: true, OpenPaths: []string{"/healthz"}}, "ok", "ok"
		}
		origin := before(t, ledger, config, answering(result(`{}`)))
		it.Call(origin, "CreateTaskPushNotificationConfig", `{"taskId":"t","url":"https://sender.test"}`).Do(t).Want(t, push)
		plain.Send(origin, plain.Signed(ledger, "m")+`,"configuration":{"taskPushNotificationConfig":{"url":"https://sender.test"}}`).Do(t).Want(t, push)
		it.Request{Method: http.MethodGet, URL: origin + "/healthz"}.Do(t).Want(t, path)
		it.Request{Method: http.MethodGet, URL: origin + "/admin"}.Do(t).Want(t, "request_refused/unrecognised")
	}
}

// A stalled body has given some megabytes, and gives no more until the test ends.
type stalled struct {
	left    int
	waiting chan<- bool
	end     <-chan struct{}
}

func (s *stalled) Read(p []byte) (int, error) {
	if s.left == 0 {
		s.waiting <- true
		<-s.end
		return 0, io.ErrUnexpectedEOF
	}
	n := min(len(p), s.left)
	s.left -= n
	return n, nil
}

func TestPastItsMemoryTheGateSaysTryAgain(t *testing.T) {
	ledger := ledgertest.New(t)
	var reached atomic.Int32
	upstream := httptest.NewServer(cardless(func(w http.ResponseWriter, _ *http.Request) {
		reached.Add(1)
		fmt.Fprint(w, result(done))
	}))
	defer upstream.Close()
	server := open(t, ledger, gate.Config{Upstream: upstream.URL})
	waiting, end, answers := make(chan bool), make(chan struct{}), make(chan int)
	held := 0
	for status := 0; status != http.StatusServiceUnavailable; {
		go func() {
			req, w := httptest.NewRequest(http.MethodPost, "/", &stalled{100 << 10, waiting, end}), httptest.NewRecorder()
			req.ContentLength = 2 << 20
			server.Config.Handler.ServeHTTP(w, req)
			answers <- w.Code
		}()
		select {
		case <-waiting:
			if held++; held > 128 {
				t.Fatal("the gate holds more than 256 MiB")
			}
		case status = <-answers:
		}
	}
	close(end)
	for range held {
		<-answers
	}
	big := `"padding":"` + strings.Repeat("x", 3<<20) + `"`
	if plain.Send(server.URL, plain.Signed(ledger, "m", big)).Do(t).Want(t, "ok"); reached.Load() != 1 || held < 100 {
		t.Errorf("%d requests were held, and %d reached the agent", held, reached.Load())
	}
}

func TestABadConfigurationNamesItsCause(t *testing.T) {
	ledger := ledgertest.New(t)
	const agent = "http://127.0.0.1:1"
	for want, config := range map[string]gate.Config{
		"is not a URL like":  {Upstream: "localhost:9000"},
		"has a path":         {Upstream: agent + "/a2a"},
		"password":           {Upstream: "http://me:pw@127.0.0.1:1"},
		"the public URL":     {Upstream: agent, PublicURL: "agent.test"},
		"vendor prefix":      {Upstream: agent, RefuseLabels: []string{"untrusted"}},
		"must be positive":   {Upstream: agent, UpstreamTimeout: -1},
		"start with a slash": {Upstream: agent, OpenPaths: []string{"healthz"}},
		`and not "other"`:    {Upstream: agent, Purpose: "other"},
	} {
		config.Ledger, config.Recipient = ledger.Client, ledgertest.Recipient
		if _, err := gate.New(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
