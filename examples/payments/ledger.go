package main

import (
	"context"
	"fmt"
	"os"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/daemon"
	"github.com/replay-ledger/ledgerd/ledger"
)

const policy = `
issuers:
  - id: %[1]s
receivers:
  - recipient: %[2]s
    profile: jws
    issuers: [%[1]s]
    purposes: [pay]
`

// A localLedger stands in for your cluster. Your own agents need only client.New(client.FromEnv()).
type localLedger struct {
	dir    string
	node   *daemon.Daemon
	admin  *client.Client
	tokens int
}

// startLedger does the work of "ledgerd init", "ledgerd serve" and "ledgerctl policy apply".
func startLedger(ctx context.Context, issuer string) *localLedger {
	l := &localLedger{dir: must(os.MkdirTemp("", "payments-"))}
	token := must(ledger.Init(l.dir))
	l.node = must(daemon.Start(ctx, daemon.Config{Node: ledger.Config{Dir: l.dir, Halt: check}, Listen: "127.0.0.1:0", Raft: "127.0.0.1:0"}))
	for deadline := time.Now().Add(time.Minute); l.node.Node.Ready() != nil && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	l.admin = l.connect(token)
	must(l.admin.Admin().ApplyPolicy(ctx, &ledgerv1.ApplyPolicyRequest{Policy: fmt.Sprintf(policy, issuer, paymentsID)}))
	return l
}

// clientFor does the work of "ledgerctl token create --role receiver --recipient ID".
func (l *localLedger) clientFor(ctx context.Context, recipient string) *client.Client {
	l.tokens++
	req := &ledgerv1.CreateTokenRequest{Name: fmt.Sprint("agent-", l.tokens), Roles: []string{"receiver"}, Recipients: []string{recipient}}
	return l.connect(must(l.admin.Admin().CreateToken(ctx, req)).Token)
}

func (l *localLedger) connect(token string) *client.Client {
	return must(client.New(client.Config{Addresses: []string{l.node.URL}, Token: token}))
}

func (l *localLedger) stop() {
	check(l.node.Stop())
	check(os.RemoveAll(l.dir))
}
