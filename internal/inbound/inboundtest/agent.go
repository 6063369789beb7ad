// Package inboundtest runs real a2a-go agents behind the middleware and behind the gate, and writes
// requests to them byte for byte. It is for tests only.
package inboundtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/replay-ledger/ledgerd/client"
	ledgera2a "github.com/replay-ledger/ledgerd/client/a2a"
	"github.com/replay-ledger/ledgerd/internal/gate"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

// Front is what stands before an agent.
type Front string

// The fronts.
const (
	Middleware Front = "middleware"
	Gate       Front = "gate"
)

// EachFront runs a subtest for each front.
func EachFront(t *testing.T, test func(*testing.T, Front)) {
	for _, front := range []Front{Middleware, Gate} {
		t.Run(string(front), func(t *testing.T) { test(t, front) })
	}
}

// Quiet is a log that keeps nothing.
var Quiet = slog.New(slog.DiscardHandler)

// Script is an executor's work. It calls emit with each event.
type Script func(ctx context.Context, exec *a2asrv.ExecutorContext, emit func(a2a.Event)) error

// Execute runs the script.
func (s Script) Execute(ctx context.Context, exec *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		wanted := true
		if err := s(ctx, exec, func(e a2a.Event) { wanted = wanted && yield(e, nil) }); err != nil && wanted {
			yield(nil, err)
		}
	}
}

// Cancel agrees.
func (Script) Cancel(_ context.Context, exec *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(exec, a2a.TaskStateCanceled, nil), nil)
	}
}

// Say makes an agent's message.
func Say(text string) *a2a.Message {
	return a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(text))
}

// Answer replies with one message.
func Answer(_ context.Context, _ *a2asrv.ExecutorContext, emit func(a2a.Event)) error {
	emit(Say("done"))
	return nil
}

// Converse adds an artifact to a task at each turn, and asks for more.
func Converse(_ context.Context, exec *a2asrv.ExecutorContext, emit func(a2a.Event)) error {
	if exec.StoredTask == nil {
		emit(a2a.NewSubmittedTask(exec, exec.Message))
	}
	update := a2a.NewArtifactEvent(exec, a2a.NewTextPart("a draft"))
	update.Artifact.ID = a2a.ArtifactID("of-" + exec.Message.ID)
	emit(update)
	question := Say("and then?")
	question.ID = "after-" + exec.Message.ID
	emit(a2a.NewStatusUpdateEvent(exec, a2a.TaskStateInputRequired, question))
	return nil
}

// Options describe an agent. The Script defaults to Answer.
type Options struct {
	Script       Script
	Recipient    string
	RefuseLabels []string
	Observe      bool
	// Timeout is that of the agent's ledger client.
	Timeout time.Duration
	// EditCard changes a card that offers every form.
	EditCard func(*a2a.AgentCard)
}

// Agent is an a2a-go server that takes every [Form], with a front before it.
type Agent struct {
	URL    string
	Counts func() map[string]uint64

	mu       sync.Mutex
	requests int
	runs     []Run
}

// A Run is one start of the executor.
type Run struct {
	MessageID string
	// Caller and IdempotencyKey are from the context, or from the gate's headers.
	Caller, IdempotencyKey string
}

// Runs lists what the executor was given.
func (a *Agent) Runs() []Run {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.runs)
}

// Requests counts the requests that got past the front, but for those of the card.
func (a *Agent) Requests() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.requests
}

// Start runs an agent until the test ends.
func Start(t *testing.T, ledger *ledgertest.Ledger, front Front, o Options) *Agent {
	t.Helper()
	a, recipient := new(Agent), cmp.Or(o.Recipient, ledgertest.Recipient)
	own := Connect(t, ledger, recipient, o.Timeout)
	server := httptest.NewUnstartedServer(nil)
	t.Cleanup(server.Close)
	a.URL = "http://" + server.Listener.Addr().String()
	card := newCard(a.URL)
	if o.EditCard != nil {
		o.EditCard(card)
	}
	if o.Script == nil {
		o.Script = Answer
	}
	if front == Middleware {
		receiver, err := ledgera2a.NewReceiver(t.Context(), ledgera2a.Config{
			Ledger: own, Recipient: recipient, Card: card, RefuseLabels: o.RefuseLabels, Observe: o.Observe, Logger: Quiet,
		})
		Must(t, err)
		server.Config.Handler, a.Counts = receiver.Protect(a.routes(card, receiver.Executor(a.noting(o.Script)))), receiver.Counts
		server.Start()
		return a
	}
	server.Config.Handler = a.routes(card, a.noting(o.Script))
	server.Start()
	g, err := gate.New(t.Context(), gate.Config{
		Ledger: own, Recipient: recipient, Upstream: a.URL, RefuseLabels: o.RefuseLabels, Observe: o.Observe, Logger: Quiet,
	})
	Must(t, err)
	outer := httptest.NewServer(g)
	t.Cleanup(outer.Close)
	a.URL, a.Counts = outer.URL, g.Counts
	return a
}

// Connect returns a client whose token has the receiver role and no more.
func Connect(t testing.TB, ledger *ledgertest.Ledger, recipient string, timeout time.Duration) *client.Client {
	t.Helper()
	token := ledger.Token("agent-"+rand.Text(), "receiver", recipient)
	c, err := client.New(client.Config{Addresses: []string{ledger.URL}, Token: token, Timeout: timeout})
	Must(t, err)
	t.Cleanup(c.Close)
	return c
}

func newCard(origin string) *a2a.AgentCard {
	card := &a2a.AgentCard{Name: "test", Capabilities: a2a.AgentCapabilities{Streaming: true}}
	for _, f := range Forms {
		if !f.Stream {
			card.SupportedInterfaces = append(card.SupportedInterfaces, f.Interface(origin))
		}
	}
	return card
}

func (a *Agent) noting(script Script) Script {
	return func(ctx context.Context, exec *a2asrv.ExecutorContext, emit func(a2a.Event)) error {
		v := ledgera2a.VerdictFrom(ctx)
		if callers, ok := exec.ServiceParams.Get("Ledger-Caller"); ok && v.Outcome == "" {
			keys, _ := exec.ServiceParams.Get("Ledger-Idempotency-Key")
			v.Caller, v.IdempotencyKey = callers[0], keys[0]
		}
		a.mu.Lock()
		a.runs = append(a.runs, Run{exec.Message.ID, v.Caller, v.IdempotencyKey})
		a.mu.Unlock()
		return script(ctx, exec, emit)
	}
}

func (a *Agent) routes(card *a2a.AgentCard, executor a2asrv.AgentExecutor) *http.ServeMux {
	handler := a2asrv.NewHandler(executor, a2asrv.WithLogger(Quiet))
	mux := http.NewServeMux()
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(card))
	for pattern, next := range map[string]http.Handler{
		"/rpc":     a2asrv.NewJSONRPCHandler(handler),
		"/rpc03":   a2av0.NewJSONRPCHandler(handler),
		"/rest/":   http.StripPrefix("/rest", a2asrv.NewRESTHandler(handler)),
		"/rest03/": http.StripPrefix("/rest03", a2av0.NewRESTHandler(handler)),
		"/tenant/": a2asrv.NewTenantRESTHandler("/tenant/{*}", handler),
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
			a.mu.Lock()
			a.requests++
			a.mu.Unlock()
			next.ServeHTTP(w, req)
		})
	}
	return mux
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
