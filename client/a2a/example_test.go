package ledgera2a_test

import (
	"context"
	"log"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/replay-ledger/ledgerd/client"
	ledgera2a "github.com/replay-ledger/ledgerd/client/a2a"
)

// These are the agent's own, and do not change.
var (
	card     *a2a.AgentCard
	executor a2asrv.AgentExecutor
)

// Protecting a server takes ten lines: the eight that make the receiver, and the two that use it.
func Example() {
	ledger, err := client.New(client.FromEnv())
	if err != nil {
		log.Fatal(err)
	}
	receiver, err := ledgera2a.NewReceiver(context.Background(), ledgera2a.Config{Ledger: ledger, Recipient: "https://orders.example/a2a", Card: card})
	if err != nil {
		log.Fatal(err)
	}

	mux := http.NewServeMux()
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(card))
	mux.Handle("/a2a", a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(receiver.Executor(executor))))
	log.Fatal(http.ListenAndServe("127.0.0.1:8080", receiver.Protect(mux)))
}

func TestTheGuideShowsTheExample(t *testing.T) {
	source, err := os.ReadFile("example_test.go")
	if err != nil {
		t.Fatal(err)
	}
	guide, err := os.ReadFile("../../docs/receivers.md")
	if err != nil {
		t.Fatal(err)
	}
	_, body, _ := strings.Cut(string(source), "func Example() {")
	body, _, _ = strings.Cut(body, "\n}")
	if body = strings.ReplaceAll(body, "\n\t", "\n"); !strings.Contains(string(guide), "```go"+body+"\n```") {
		t.Errorf("docs/receivers.md lacks:%s", body)
	}
}
