package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

const (
	shop = "https://shop.test/a2a"
	keys = "https://keys.test/a2a"
)

var binDir, ledgerd string

var ledgerctl = sync.OnceValue(func() string { return must(localcluster.Build(binDir, "cmd/ledgerctl")) })

func TestMain(m *testing.M) {
	binDir = must(os.MkdirTemp("", "ledgerd-e2e"))
	defer os.RemoveAll(binDir)
	ledgerd = must(localcluster.Build(binDir, "cmd/ledgerd", buildFlags...))
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cluster has two receivers: shop, whose envelopes signer signs, and keys, which is external.
type cluster struct {
	*localcluster.Cluster
	t      *testing.T
	admin  *client.Client
	signer *envelope.Signer
}

func startCluster(t *testing.T, nodes int, args ...string) *cluster {
	t.Helper()
	started, err := localcluster.Start(t.Context(), localcluster.Options{Binary: ledgerd, Dir: t.TempDir(), Nodes: nodes, Args: args})
	ok(t, err)
	c := &cluster{Cluster: started, t: t, signer: &envelope.Signer{Key: must(envelope.GenerateKey(envelope.Ed25519, ""))}}
	t.Cleanup(c.close)
	c.admin = c.through(c.Nodes...)
	_, err = c.admin.Admin().ApplyPolicy(t.Context(), &ledgerv1.ApplyPolicyRequest{Policy: c.policy()})
	ok(t, err)
	return c
}

func (c *cluster) close() {
	c.Close()
	for _, n := range c.Nodes {
		log := n.Log()
		if _, race, raced := strings.Cut(log, "DATA RACE"); raced {
			c.t.Errorf("%s had a data race:%s", n.Dir, race)
		} else if c.t.Failed() {
			c.t.Errorf("the log of %s ends:\n%s", n.Dir, log[max(0, len(log)-6000):])
		}
	}
}

func (c *cluster) policy() string {
	return fmt.Sprintf(`
issuers: [{id: %q}]
receivers:
  - {recipient: %q, profile: jws, issuers: [%[1]q], purposes: [pay]}
  - {recipient: %[3]q, profile: external}
`, c.signer.Key.Public().DID(), shop, keys)
}

// through returns an admin's client that knows only the given nodes.
func (c *cluster) through(nodes ...*localcluster.Node) *client.Client {
	cfg := client.Config{Token: c.AdminToken, Timeout: time.Minute}
	for _, n := range nodes {
		cfg.Addresses = append(cfg.Addresses, n.URL())
	}
	through := must(client.New(cfg))
	c.t.Cleanup(through.Close)
	return through
}

// secret is in the parts of every message, and so must be nowhere in the ledger.
const secret = "the-content-of-a-message"

func (c *cluster) sign(id string, claims envelope.Claims, labels ...string) client.Request {
	message := map[string]any{"messageId": id, "parts": []any{map[string]any{"text": secret}}}
	if len(labels) > 0 {
		message["metadata"] = map[string]any{"dataTaint": map[string]any{"labels": labels}}
	}
	claims.Recipient, claims.Purpose, claims.Caller = shop, "pay", cmp.Or(claims.Caller, "agent://buyer")
	claims.IssuedAt = cmp.Or(claims.IssuedAt, time.Now())
	claims.ValidUntil = claims.IssuedAt.Add(30 * time.Minute)
	return client.Request{
		Recipient: shop, Extensions: []string{envelope.JWS.Defaults().ExtensionURI},
		Message: must(c.signer.SignMessage(must(json.Marshal(message)), "", claims)),
	}
}

func (c *cluster) killAllAndRestart() {
	c.t.Helper()
	for _, n := range c.Nodes {
		n.Signal(os.Kill)
	}
	for _, n := range c.Nodes {
		n.Kill()
		ok(c.t, n.Start())
	}
	ok(c.t, c.WaitReady(c.t.Context()))
}

// converged waits until so many nodes vote and report the same state hash.
func (c *cluster) converged(want int) (nodes []*ledgerv1.Node) {
	c.t.Helper()
	eventually(c.t, func() error {
		status, err := c.admin.Admin().GetStatus(c.t.Context(), &ledgerv1.GetStatusRequest{})
		if nodes = status.GetNodes(); len(nodes) != want {
			return fmt.Errorf("the nodes are %v: %w", nodes, err)
		}
		for _, n := range nodes {
			if !n.Voter || n.StateHash == "" || n.StateHash != nodes[0].StateHash {
				return fmt.Errorf("the nodes differ: %v", nodes)
			}
		}
		return nil
	})
	return nodes
}

func eventually(t *testing.T, condition func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err := condition(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// verdict is "ok", a reason, or the text of an error.
func verdict(err error) string {
	if refusal, refused := errors.AsType[*client.Refusal](err); refused {
		return string(refusal.Reason)
	}
	if err != nil {
		return err.Error()
	}
	return "ok"
}

func (c *cluster) expect(through *client.Client, req client.Request, want string) {
	c.t.Helper()
	if _, err := through.Authorize(c.t.Context(), req); !strings.Contains(verdict(err), want) {
		c.t.Errorf("got %s, want %s", verdict(err), want)
	}
}

// each calls do(0) to do(n-1) from many goroutines, and stops early if the test fails.
func each(t *testing.T, n int, do func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range 128 {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && !t.Failed(); i = int(next.Add(1)) - 1 {
				do(i)
			}
		})
	}
	if workers.Wait(); t.Failed() {
		t.FailNow()
	}
}

// run runs ledgerd to its end, and checks how it exits and what it says.
func run(t *testing.T, wantExit int, wantWords string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, ledgerd, args...)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != wantExit || !strings.Contains(string(out), wantWords) {
		t.Fatalf("ledgerd %v exited with %d, want %d and %q:\n%s", args, cmd.ProcessState.ExitCode(), wantExit, wantWords, out)
	}
	return strings.TrimSpace(string(out))
}

func subject(id string) *ledgerv1.Subject { return &ledgerv1.Subject{MessageId: id} }
