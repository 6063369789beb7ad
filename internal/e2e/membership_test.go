package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

func serveArgs(dir string, more ...string) []string {
	return append([]string{"serve", "--data", dir, "--listen", "127.0.0.1:0", "--raft", "127.0.0.1:0"}, more...)
}

func TestNoCommandMakesALedgerByAccident(t *testing.T) {
	c := startCluster(t, 1)
	empty := t.TempDir()
	run(t, 2, "serve never creates a ledger", serveArgs(empty)...)
	run(t, 2, "serve never creates a ledger", serveArgs(filepath.Join(empty, "missing"))...)
	run(t, 2, "is in use", "init", "--data", c.Nodes[0].Dir)
	run(t, 2, "another ledgerd", serveArgs(c.Nodes[0].Dir)...)
	run(t, 2, "another ledgerd", "check", "--data", c.Nodes[0].Dir)
	run(t, 2, "not an invite", serveArgs(empty, "--join", "nonsense")...)
	if left := must(os.ReadDir(empty)); len(left) > 0 {
		t.Errorf("they left %v", left)
	}
	c.expect(c.admin, c.sign("m", envelope.Claims{}), "ok")
}

func TestAnInviteIsGoodForItsUsesAndItsTimeOnly(t *testing.T) {
	c, dir := startCluster(t, 2), t.TempDir()
	used := strings.TrimPrefix(c.Nodes[1].Env[0], "LEDGERD_JOIN=")
	run(t, 2, "used up", serveArgs(dir, "--join", used)...)
	brief := must(c.admin.Admin().CreateInvite(t.Context(), &ledgerv1.CreateInviteRequest{Ttl: durationpb.New(time.Microsecond)}))
	run(t, 2, "expired", serveArgs(dir, "--join", brief.Invite)...)

	// The node that used it may be given it again.
	c.killAllAndRestart()
	c.converged(2)
}

func TestAClusterComesBackOnOtherPorts(t *testing.T) {
	c := startCluster(t, 3)
	signed := c.sign("m", envelope.Claims{})
	c.expect(c.admin, signed, "ok")
	for _, n := range c.Nodes[1:] {
		n.API, n.Raft = must(localcluster.FreeAddress()), must(localcluster.FreeAddress())
	}
	c.killAllAndRestart()
	c.admin = c.through(c.Nodes...)
	for i, n := range c.converged(3) {
		if n.Address != c.Nodes[i].URL() {
			t.Errorf("node %d is said to be at %s", i, n.Address)
		}
	}
	c.Nodes[0].Kill()
	c.expect(c.admin, signed, "replayed")
}

func TestRemovingNodes(t *testing.T) {
	c := startCluster(t, 3)
	nodes := c.converged(3)
	remove := func(i int) error {
		_, err := c.admin.Admin().RemoveNode(t.Context(), &ledgerv1.RemoveNodeRequest{Id: nodes[i].Id})
		return err
	}
	c.Nodes[2].Kill()
	c.expect(c.admin, c.sign("m", envelope.Claims{}), "ok")
	if err := remove(1); !strings.Contains(verdict(err), "no majority") {
		t.Fatalf("removing a live node while another is down: %v", err)
	}
	ok(t, remove(2))
	ok(t, c.Nodes[2].Start())
	leader := slices.Index(c.Nodes, must(c.Leader(t.Context())))
	exited := func(i int) {
		t.Helper()
		eventually(t, func() error {
			if c.Nodes[i].Running() || !strings.Contains(c.Nodes[i].Log(), "has been removed") {
				return errors.New("a removed node still runs")
			}
			return nil
		})
	}
	exited(2)

	// The leader's own answer may be lost as it goes.
	if err := remove(leader); err != nil && !client.Unavailable(err) {
		t.Fatal(err)
	}
	exited(leader)
	c.converged(1)
	c.expect(c.admin, c.sign("m", envelope.Claims{}), "ok")
}

func TestOffLoopbackTheAPISpeaksTLS(t *testing.T) {
	c := startCluster(t, 1)
	n := c.Nodes[0]
	ok(t, n.Stop(t.Context()))
	address := n.API
	n.API, n.Args = strings.Replace(address, "127.0.0.1", "0.0.0.0", 1), []string{"--advertise-api", address}
	ok(t, n.Start())

	cfg := client.Config{Addresses: []string{"https://" + address}, Token: c.AdminToken, CAFile: filepath.Join(n.Dir, "ca.pem"), Timeout: time.Minute}
	c.expect(must(client.New(cfg)), c.sign("m", envelope.Claims{}), "ok")
	cfg.CAFile = ""
	c.expect(must(client.New(cfg)), c.sign("m", envelope.Claims{}), "LEDGER_CA")
	c.expect(c.through(&localcluster.Node{API: address}), c.sign("m", envelope.Claims{}), "must begin with https://")
}
