package interop

import (
	"context"
	"encoding/json"
	"iter"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	ledgera2a "github.com/replay-ledger/ledgerd/client/a2a"
	ledgergrpc "github.com/replay-ledger/ledgerd/client/a2a/grpc"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

var plaintext = grpc.WithTransportCredentials(insecure.NewCredentials())

// A goAgent answers with an artifact that holds the caller and the message's first text, as
// client/js/interop/agent.ts does.
type goAgent struct {
	runs atomic.Int64
	card *a2a.AgentCard
	// target is set if it serves gRPC.
	target string
}

func newGoAgent(interfaces ...*a2a.AgentInterface) *goAgent {
	return &goAgent{card: &a2a.AgentCard{Name: "echo", SupportedInterfaces: interfaces, Capabilities: a2a.AgentCapabilities{Streaming: true}}}
}

func (a *goAgent) executor() a2asrv.AgentExecutor {
	return a2asrv.AgentExecutorFunc(func(ctx context.Context, exec *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			a.runs.Add(1)
			fromGate, _ := exec.ServiceParams.Get("Ledger-Caller")
			text := ledgera2a.VerdictFrom(ctx).Caller + strings.Join(fromGate, "") + ": " + exec.Message.Parts[0].Text()
			_ = yield(a2a.NewSubmittedTask(exec, exec.Message), nil) &&
				yield(a2a.NewArtifactEvent(exec, a2a.NewTextPart(text)), nil) &&
				yield(a2a.NewStatusUpdateEvent(exec, a2a.TaskStateCompleted, nil), nil)
		}
	})
}

func (a *goAgent) receiver(t *testing.T, l *ledgertest.Ledger, recipient string) *ledgera2a.Receiver {
	return must(ledgera2a.NewReceiver(t.Context(), ledgera2a.Config{Ledger: l.Client, Recipient: recipient, Card: a.card}))
}

func (a *goAgent) mux(executor a2asrv.AgentExecutor) *http.ServeMux {
	handler, mux := a2asrv.NewHandler(executor), http.NewServeMux()
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewAgentCardHandler(a2av0.NewStaticAgentCardProducer(a.card)))
	mux.Handle("/rpc", a2asrv.NewJSONRPCHandler(handler))
	mux.Handle("/rest/", http.StripPrefix("/rest", a2asrv.NewRESTHandler(handler)))
	mux.Handle("/rpc03", a2av0.NewJSONRPCHandler(handler))
	mux.Handle("/rest03/", http.StripPrefix("/rest03", a2av0.NewRESTHandler(handler)))
	return mux
}

func httpInterfaces(url string) []*a2a.AgentInterface {
	return []*a2a.AgentInterface{
		a2a.NewAgentInterface(url+"/rpc", a2a.TransportProtocolJSONRPC),
		a2a.NewAgentInterface(url+"/rest", a2a.TransportProtocolHTTPJSON),
		{URL: url + "/rpc03", ProtocolBinding: a2a.TransportProtocolJSONRPC, ProtocolVersion: a2av0.Version},
		{URL: url + "/rest03", ProtocolBinding: a2a.TransportProtocolHTTPJSON, ProtocolVersion: a2av0.Version},
	}
}

// startGRPCAgent protects an agent as ledgertest.Recipient. The options come before the receiver's.
func startGRPCAgent(t *testing.T, l *ledgertest.Ledger, options ...grpc.ServerOption) *goAgent {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	agent := newGoAgent(a2a.NewAgentInterface(listener.Addr().String(), a2a.TransportProtocolGRPC))
	agent.target = listener.Addr().String()
	receiver := agent.receiver(t, l, ledgertest.Recipient)
	server := grpc.NewServer(append(options, ledgergrpc.Protect(receiver)...)...)
	a2agrpc.NewHandler(a2asrv.NewHandler(receiver.Executor(agent.executor()))).RegisterWith(server)
	go func() { _ = server.Serve(listener) }() // it ends with Stop
	t.Cleanup(server.Stop)
	return agent
}

func listen(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// A server is one way to run a protected agent.
type server struct {
	name   string
	only03 bool
	// start returns where it listens, and how to count its executor's runs. Its card's endpoints are
	// at public, which is also its recipient.
	start func(t *testing.T, l *ledgertest.Ledger, public string) (url string, runs func() int64)
}

var (
	middleware = server{name: "a2a-go with middleware", start: func(t *testing.T, l *ledgertest.Ledger, public string) (string, func() int64) {
		agent := newGoAgent(httpInterfaces(public)...)
		receiver := agent.receiver(t, l, public)
		return listen(t, receiver.Protect(agent.mux(receiver.Executor(agent.executor())))), agent.runs.Load
	}}
	gatedGo = server{name: "a2a-go behind the gate", start: func(t *testing.T, l *ledgertest.Ledger, public string) (string, func() int64) {
		agent := newGoAgent(httpInterfaces(public)...)
		return startGate(t, l, public, listen(t, agent.mux(agent.executor()))), agent.runs.Load
	}}
	servers = []server{middleware, gatedGo, gatedJS("1.x"), gatedJS("0.3")}
)

func gatedJS(sdk string) server {
	return server{"js " + sdk + " behind the gate", sdk == "0.3", func(t *testing.T, l *ledgertest.Ledger, public string) (string, func() int64) {
		upstream := startScript(t, "agent.ts", sdk, public)
		return startGate(t, l, public, upstream), func() (runs int64) {
			ok(t, json.Unmarshal(fetch(upstream+"/runs", nil), &runs))
			return runs
		}
	}}
}

func startGate(t *testing.T, l *ledgertest.Ledger, recipient, upstream string) string {
	address := must(localcluster.FreeAddress())
	cmd := exec.Command(ledgerd(), "gate", "--listen", address, "--upstream", upstream, "--recipient", recipient)
	cmd.Env = []string{"LEDGER_ADDR=" + l.URL, "LEDGER_TOKEN=" + l.Token("gate-"+strings.TrimPrefix(address, "127.0.0.1:"), "receiver", recipient)}
	serve(t, address, cmd)
	return "http://" + address
}
