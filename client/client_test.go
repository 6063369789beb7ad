package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

const message = `{"messageId":"m-1","parts":[{"text":"pay"}]}`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// proxy stands in front of the ledger. handle is given the way through.
func proxy(t *testing.T, ledger *ledgertest.Ledger, handle func(w http.ResponseWriter, r *http.Request, through http.Handler)) string {
	through := httputil.NewSingleHostReverseProxy(must(url.Parse(ledger.URL)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, through) }))
	t.Cleanup(server.Close)
	return server.URL
}

func connectTo(t *testing.T, ledger *ledgertest.Ledger, addresses ...string) *client.Client {
	c := must(client.New(client.Config{Addresses: addresses, Token: ledger.AdminToken}))
	t.Cleanup(c.Close)
	return c
}

func deadAddress() string {
	server := httptest.NewServer(nil)
	server.Close()
	return server.URL
}

func reasonOf(err error) envelope.Reason {
	if refusal, ok := errors.AsType[*client.Refusal](err); ok {
		return refusal.Reason
	}
	return envelope.Reason(fmt.Sprint("not a refusal: ", err))
}

func TestProvenanceThatIsSlowOnEveryNodeIsStillRead(t *testing.T) {
	ledger := ledgertest.New(t)
	must(ledger.Client.Authorize(t.Context(), ledger.Sign(message, envelope.Claims{})))
	c := connectTo(t, ledger, proxy(t, ledger, func(w http.ResponseWriter, r *http.Request, through http.Handler) {
		time.Sleep(4500 * time.Millisecond)
		through.ServeHTTP(w, r)
	}))
	answer, err := c.Provenance(t.Context(), &ledgerv1.GetProvenanceRequest{Subject: &ledgerv1.Subject{MessageId: "m-1"}})
	if len(answer.GetRecords()) != 1 {
		t.Errorf("got %v, %v", answer, err)
	}
}

func TestARequestThatANodeOnlyBeganToReadGoesToAnother(t *testing.T) {
	waking := httptest.NewUnstartedServer(nil)
	waking.Listener = cutListener{waking.Listener}
	waking.Start()
	defer waking.Close()
	ledger := ledgertest.New(t)
	if _, err := connectTo(t, ledger, waking.URL, ledger.URL).Authorize(t.Context(), ledger.Sign(message, envelope.Claims{})); err != nil {
		t.Error(err)
	}
}

// cutListener's connections run out of time in the middle of a request's first line.
type cutListener struct{ net.Listener }

func (l cutListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &cutConn{Conn: conn}, err
}

type cutConn struct {
	net.Conn
	read bool
}

func (c *cutConn) Read(p []byte) (int, error) {
	if c.read {
		return 0, os.ErrDeadlineExceeded
	}
	c.read = true
	n, err := c.Conn.Read(p)
	return min(n, len("POST /ledger")), err
}

func TestALostReplyIsNotTakenForAReplay(t *testing.T) {
	ledger := ledgertest.New(t)
	var requests atomic.Int32
	c := connectTo(t, ledger, proxy(t, ledger, func(w http.ResponseWriter, r *http.Request, through http.Handler) {
		switch requests.Add(1) % 3 {
		case 1: // none of the reply arrives
			through.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		case 2: // it breaks off
			through.ServeHTTP(httptest.NewRecorder(), r)
			w.Header().Set("Content-Length", "100")
			w.Header().Set("Content-Type", "application/proto")
			_, _ = io.WriteString(w, "\n")
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
		through.ServeHTTP(w, r)
	}))
	req, subject := ledger.Sign(message, envelope.Claims{}), &ledgerv1.Subject{MessageId: "m-1"}

	answer, err := c.Authorize(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	must(c.Record(t.Context(), &ledgerv1.RecordRequest{Agent: "a", Subject: subject}))
	if records := must(c.Provenance(t.Context(), &ledgerv1.GetProvenanceRequest{Subject: subject})).Records; len(records) != 2 {
		t.Errorf("want one authorized and one derived record: %v", records)
	}
	_, err = c.Authorize(t.Context(), req)
	if reasonOf(err) != envelope.Replayed {
		t.Fatalf("another attempt: %v", err)
	}
	refusal, _ := errors.AsType[*client.Refusal](err)
	if refusal.Answer.GetPosition() != answer.GetPosition() || refusal.Answer.IdempotencyKey != answer.IdempotencyKey {
		t.Errorf("the replay names %v, and the win was %v", refusal.Answer, answer)
	}
}

func TestAnAdminWriteIsNotSentTwice(t *testing.T) {
	ledger := ledgertest.New(t)
	var requests atomic.Int32
	c := connectTo(t, ledger, deadAddress(), proxy(t, ledger, func(http.ResponseWriter, *http.Request, http.Handler) {
		requests.Add(1)
		panic(http.ErrAbortHandler)
	}))
	if _, err := c.Admin().RevokeToken(t.Context(), &ledgerv1.RevokeTokenRequest{Name: "x"}); !client.Unavailable(err) || requests.Load() != 1 {
		t.Errorf("%d requests, and %v", requests.Load(), err)
	}
}

func TestItFindsALiveNode(t *testing.T) {
	ledger := ledgertest.New(t)
	busy := proxy(t, ledger, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	if _, err := connectTo(t, ledger, deadAddress(), busy, ledger.URL).Authorize(t.Context(), ledger.Sign(message, envelope.Claims{})); err != nil {
		t.Fatal(err)
	}
}

func TestAnOutageIsNotARefusal(t *testing.T) {
	address := deadAddress()
	c := must(client.New(client.Config{Addresses: []string{address}, Token: "t", Timeout: 100 * time.Millisecond}))
	err := c.Consume(t.Context(), client.Key{Recipient: "r", Key: "k", ExpiresAt: time.Now()})
	if _, refused := errors.AsType[*client.Refusal](err); refused || !client.Unavailable(err) {
		t.Errorf("got %v", err)
	}
}

func TestConcurrentCallsShareRequestsAndNotErrors(t *testing.T) {
	ledger := ledgertest.New(t, ledgertest.Receiver{Profile: envelope.External})
	var requests atomic.Int32
	var started, done sync.WaitGroup
	const calls = 300
	started.Add(calls)
	c := connectTo(t, ledger, proxy(t, ledger, func(w http.ResponseWriter, r *http.Request, through http.Handler) {
		requests.Add(1)
		started.Wait()
		through.ServeHTTP(w, r)
	}))
	for i := range calls {
		done.Go(func() {
			key, want := client.Key{Recipient: ledgertest.Recipient, Key: fmt.Sprint(i), ExpiresAt: time.Now().Add(time.Minute)}, connect.Code(0)
			switch i % 10 {
			case 0:
				key.Recipient, want = "nobody", connect.CodeNotFound
			case 1:
				key.Key, want = "\xff", connect.CodeInvalidArgument
			}
			started.Done()
			if err := c.Consume(t.Context(), key); want == 0 && err != nil || want != 0 && connect.CodeOf(err) != want {
				t.Errorf("call %d: %v", i, err)
			}
		})
	}
	done.Wait()
	if n := requests.Load(); n > calls/4 {
		t.Errorf("%d calls took %d requests", calls, n)
	}
}

func TestACallerThatHasGoneSpendsNothing(t *testing.T) {
	ledger := ledgertest.New(t)
	req := ledger.Sign(message, envelope.Claims{})
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := ledger.Client.Authorize(gone, req); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if _, err := ledger.Client.Authorize(t.Context(), req); err != nil {
		t.Fatal(err)
	}
}

func TestConfiguration(t *testing.T) {
	ledger := ledgertest.New(t)
	file := filepath.Join(t.TempDir(), "token")
	must(0, os.WriteFile(file, []byte("\uFEFF"+ledger.AdminToken+"\r\n\r\n"), 0o600))
	t.Setenv("LEDGER_ADDR", " "+ledger.URL+"/ ,")
	t.Setenv("LEDGER_TOKEN", "")
	t.Setenv("LEDGER_CA", "")
	t.Setenv("LEDGER_TOKEN_FILE", file)
	c := must(client.New(client.FromEnv()))
	defer c.Close()
	must(c.Admin().ListTokens(t.Context(), &ledgerv1.ListTokensRequest{}))

	for want, cfg := range map[string]client.Config{
		"is not a URL":  {Addresses: []string{"ledger-1:7420"}, Token: "t"},
		"in the clear":  {Addresses: []string{"http://ledger.invalid:7420"}, Token: "t"},
		"no token":      {},
		"several lines": {Token: "a\nb"},
		"no PEM":        {Token: "t", CAFile: file},
	} {
		if _, err := client.New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACallWithTooLongAListFailsAlone(t *testing.T) {
	ledger := ledgertest.New(t)
	var requests atomic.Int32
	c := connectTo(t, ledger, proxy(t, ledger, func(w http.ResponseWriter, r *http.Request, through http.Handler) {
		requests.Add(1)
		through.ServeHTTP(w, r)
	}))
	subject := &ledgerv1.Subject{MessageId: "message-1"}
	texts := slices.Repeat([]string{"urn:example:long"}, limit.BatchCalls+1)
	subjects := slices.Repeat([]*ledgerv1.Subject{subject}, limit.BatchCalls+1)
	errs := map[string]error{}
	_, errs["extensions"] = c.Authorize(t.Context(), client.Request{Recipient: ledgertest.Recipient, Message: []byte(message), Extensions: texts})
	_, errs["parents"] = c.Record(t.Context(), &ledgerv1.RecordRequest{Agent: "a", Subject: subject, Parents: subjects})
	_, errs["labels"] = c.Record(t.Context(), &ledgerv1.RecordRequest{Agent: "a", Subject: subject, Labels: texts})
	_, errs["declassify"] = c.Record(t.Context(), &ledgerv1.RecordRequest{Agent: "a", Subject: subject, Declassify: texts, Reason: "r"})
	_, errs["flag"] = c.Flag(t.Context(), &ledgerv1.FlagRequest{Subject: subject, Labels: texts, Reason: "r"})
	for list, err := range errs {
		if connect.CodeOf(err) != connect.CodeResourceExhausted {
			t.Errorf("%s: %v", list, err)
		}
	}
	if n := requests.Load(); n > 0 {
		t.Errorf("%d were sent, and the ledger refuses a whole batch for one such list: %v", n, errs)
	}
}

func TestACutOnALaterPageMakesProvenanceIncomplete(t *testing.T) {
	pages := []*ledgerv1.GetProvenanceResponse{
		{Known: true, NextPageToken: "second"},
		{Known: true, NextPageToken: "third", Incomplete: true, Detail: "The search stopped."},
		{Known: true},
	}
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/proto")
		_, _ = w.Write(must(proto.Marshal(pages[requests.Add(1)-1])))
	}))
	defer server.Close()
	c := must(client.New(client.Config{Addresses: []string{server.URL}, Token: "t"}))
	defer c.Close()
	all := must(c.Provenance(t.Context(), &ledgerv1.GetProvenanceRequest{}))
	if !all.Incomplete || all.Detail != pages[1].Detail {
		t.Errorf("got %v", all)
	}
}
