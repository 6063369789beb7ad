// Package faults shows that a cluster of real processes keeps its promises while things go wrong.
// It drives nodes only as their users do, through the API, signals and files.
package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/faults/inject"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
	"github.com/replay-ledger/ledgerd/ledger"
)

// NodeProgram is the program whose clock, disk and network the harness can steer.
const NodeProgram = "internal/faults/faultnode"

const (
	maxNodes = 5
	// patience bounds every wait for a condition.
	patience = 2 * time.Minute
)

// cluster is a ledger with one jws and one external receiver. It has maxNodes places for nodes,
// whose addresses stay the same while members come and go.
type cluster struct {
	places []*node
	token  string
	// client is the Go client, with every place's address.
	client    *client.Client
	transport *http.Transport
	signer    *envelope.Signer
	clock     worldClock

	mu sync.Mutex
	// joined is replaced, never changed.
	joined []*node
}

// tinyLog keeps so little Raft log that a node which was down for a moment needs a snapshot.
func tinyLog() int64 { return 32 << 10 }

func usualLog() int64 { return ledger.DefaultRetainLogBytes }

// startCluster makes a ledger in dir. retainLogBytes is asked once for each place.
func startCluster(ctx context.Context, binary, dir string, nodes int, retainLogBytes func() int64) (_ *cluster, err error) {
	c := &cluster{transport: &http.Transport{MaxIdleConnsPerHost: maxEpisodes, DisableCompression: true}}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	place := func(process *localcluster.Node) error {
		n := &node{Node: process, settings: inject.Settings{RetainLogBytes: retainLogBytes()}}
		c.places = append(c.places, n)
		return n.settings.Save(n.Dir)
	}
	founded, err := localcluster.Start(ctx, localcluster.Options{Binary: binary, Dir: dir, Nodes: 1, Prepare: place})
	if err != nil {
		return nil, err
	}
	c.token, c.joined = founded.AdminToken, slices.Clone(c.places)
	for len(c.places) < maxNodes {
		process := &localcluster.Node{Binary: binary, Dir: filepath.Join(dir, fmt.Sprint("node", len(c.places)+1))}
		var apiErr, raftErr error
		process.API, apiErr = localcluster.FreeAddress()
		process.Raft, raftErr = localcluster.FreeAddress()
		if err := errors.Join(apiErr, raftErr, place(process)); err != nil {
			return nil, err
		}
	}
	if err := c.connect(); err != nil {
		return nil, err
	}
	if err := c.pinNewKey(ctx); err != nil {
		return nil, err
	}
	for _, n := range c.places[1:nodes] {
		if err := c.join(ctx, n); err != nil {
			return nil, err
		}
	}
	return c, c.waitReady(ctx)
}

func (c *cluster) connect() (err error) {
	var urls []string
	for _, n := range c.places {
		n.connect(c.transport, c.token)
		urls = append(urls, n.URL())
	}
	c.client, err = client.New(client.Config{Addresses: urls, Token: c.token})
	return err
}

// pinNewKey gives the issuer a new key, and retires the one before.
func (c *cluster) pinNewKey(ctx context.Context) error {
	key, err := envelope.GenerateKey(envelope.Ed25519, "")
	if err != nil {
		return err
	}
	c.signer = &envelope.Signer{Key: key}
	policy := fmt.Sprintf(`{issuers: [{id: %[1]q}], receivers: [
		{recipient: %[2]q, profile: jws, issuers: [%[1]q], purposes: [%[3]q]},
		{recipient: %[4]q, profile: external}]}`, key.Public().DID(), signedRecipient, purpose, externalRecipient)
	return await(ctx, func() error {
		_, err := c.client.Admin().ApplyPolicy(ctx, &ledgerv1.ApplyPolicyRequest{Policy: policy, Prune: true})
		return err
	})
}

func (c *cluster) close() {
	for _, n := range c.places {
		n.Kill()
	}
	if c.client != nil {
		c.client.Close()
	}
	c.transport.CloseIdleConnections()
}

func (c *cluster) members() []*node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.joined
}

func (c *cluster) setMembers(members []*node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.joined = members
}

func without(nodes []*node, except ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return slices.Contains(except, n) })
}

// join starts a new member in an empty place, and does not wait for it.
func (c *cluster) join(ctx context.Context, n *node) error {
	err := await(ctx, func() error {
		invite, err := c.client.Admin().CreateInvite(ctx, &ledgerv1.CreateInviteRequest{})
		n.Env = []string{"LEDGERD_JOIN=" + invite.GetInvite()}
		return err
	})
	if err != nil {
		return err
	}
	c.setMembers(append(slices.Clone(c.members()), n))
	return n.Start()
}

// remove takes a member out, running or not, and empties its place.
func (c *cluster) remove(ctx context.Context, n *node) error {
	others := without(c.members(), n)
	err := await(ctx, func() error {
		status, err := others[0].admin.GetStatus(ctx, &ledgerv1.GetStatusRequest{})
		for _, listed := range status.GetNodes() {
			if listed.RaftAddress == n.Raft {
				_, err = others[0].admin.RemoveNode(ctx, &ledgerv1.RemoveNodeRequest{Id: listed.Id})
				return errors.Join(fmt.Errorf("%s is still a member", n), err)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	c.setMembers(others)
	n.Kill()
	return os.RemoveAll(n.Dir)
}

// replace is the runbook's remedy for a node that is lost.
func (c *cluster) replace(ctx context.Context, n *node) error {
	if err := c.remove(ctx, n); err != nil {
		return err
	}
	return c.join(ctx, n)
}

// leader waits for one of the given nodes to lead.
func leader(ctx context.Context, among []*node) (*node, error) {
	var processes localcluster.Cluster
	for _, n := range among {
		processes.Nodes = append(processes.Nodes, n.Node)
	}
	found, err := processes.Leader(ctx)
	if err != nil {
		return nil, err
	}
	return among[slices.Index(processes.Nodes, found)], nil
}

func (c *cluster) waitReady(ctx context.Context) error {
	for _, n := range c.members() {
		if err := n.WaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// heal ends every fault, starts the members that are down, and waits until all serve. A member that
// stopped of its own accord is an error.
func (c *cluster) heal(ctx context.Context) error {
	for _, n := range c.members() {
		n.resume()
		err := n.set(ctx, func(s *inject.Settings) {
			*s = inject.Settings{Serial: s.Serial, RetainLogBytes: s.RetainLogBytes, ClockOffset: c.clock.offset()}
		})
		if err != nil {
			return err
		}
	}
	for _, n := range c.members() {
		if n.Running() {
			continue
		}
		if exit, ok := errors.AsType[*exec.ExitError](n.Wait(ctx)); ok && exit.Exited() {
			return violation("%s stopped by itself: %s", n, n.lastWords())
		}
		if err := n.Start(); err != nil {
			return err
		}
	}
	if err := c.waitReady(ctx); err != nil {
		return violation("the cluster did not recover: %v", err)
	}
	return nil
}

// holdRequests holds up what any of from sends on the connections that it dialed to any of to.
func holdRequests(ctx context.Context, from []*node, to ...*node) error {
	return setAll(ctx, from, func(s *inject.Settings) { s.HoldSent = append(s.HoldSent, peerAddresses(to)...) })
}

// cut holds up the bytes that any of from sends to any of to.
func cut(ctx context.Context, from, to []*node) error {
	return errors.Join(holdRequests(ctx, from, to...),
		setAll(ctx, to, func(s *inject.Settings) { s.HoldReceived = append(s.HoldReceived, peerAddresses(from)...) }))
}

// isolate cuts some members off from the rest, both ways.
func (c *cluster) isolate(ctx context.Context, some ...*node) error {
	rest := without(c.members(), some...)
	return errors.Join(cut(ctx, some, rest), cut(ctx, rest, some))
}

func peerAddresses(nodes []*node) (addresses []string) {
	for _, n := range nodes {
		addresses = append(addresses, n.Raft)
	}
	return addresses
}

// await returns once the condition gives no error, or with its last error when patience runs out.
func await(ctx context.Context, condition func() error) error {
	for deadline := time.Now().Add(patience); ; {
		err := condition()
		if err == nil || time.Now().After(deadline) || !sleep(ctx, 10*time.Millisecond) {
			return err
		}
	}
}

// sleep reports whether it slept the whole time.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
