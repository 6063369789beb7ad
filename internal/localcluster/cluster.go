// Package localcluster runs a cluster of real ledgerd processes on loopback, for the demo, the
// tests and the benchmark.
package localcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
)

// Options describes a cluster.
type Options struct {
	// Binary is the ledgerd to run.
	Binary string
	// Dir gets a folder and a log file for each node.
	Dir   string
	Nodes int
	// Args are added to each "ledgerd serve".
	Args []string
	// Prepare, if set, may change a node before it first starts.
	Prepare func(*Node) error
}

// Cluster is a running cluster.
type Cluster struct {
	Nodes      []*Node
	AdminToken string

	opts Options
}

// Start makes a new ledger, and returns once all its nodes vote.
func Start(ctx context.Context, opts Options) (_ *Cluster, err error) {
	c := &Cluster{opts: opts}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	first, err := c.newNode()
	if err != nil {
		return nil, err
	}
	if out, err := exec.CommandContext(ctx, opts.Binary, "init", "--data", first.Dir).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("ledgerd init: %w: %s", err, out)
	}
	token, err := os.ReadFile(filepath.Join(first.Dir, "admin.token"))
	if err != nil {
		return nil, err
	}
	c.AdminToken = strings.TrimSpace(string(token))
	if err := first.Start(); err != nil {
		return nil, err
	}
	if err := first.WaitReady(ctx); err != nil {
		return nil, err
	}
	for len(c.Nodes) < opts.Nodes {
		if _, err := c.Add(ctx); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *Cluster) newNode() (*Node, error) {
	n := &Node{Binary: c.opts.Binary, Dir: filepath.Join(c.opts.Dir, fmt.Sprint("node", len(c.Nodes)+1))}
	n.Args = append(n.Args, c.opts.Args...)
	var apiErr, raftErr error
	n.API, apiErr = FreeAddress()
	n.Raft, raftErr = FreeAddress()
	c.Nodes = append(c.Nodes, n)
	if err := errors.Join(apiErr, raftErr); err != nil || c.opts.Prepare == nil {
		return n, err
	}
	return n, c.opts.Prepare(n)
}

// Add joins one more node, and returns once it votes.
func (c *Cluster) Add(ctx context.Context) (*Node, error) {
	admin, err := c.Client(c.AdminToken)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	invite, err := admin.Admin().CreateInvite(ctx, &ledgerv1.CreateInviteRequest{})
	if err != nil {
		return nil, err
	}
	n, err := c.newNode()
	if err != nil {
		return nil, err
	}
	n.Env = append(n.Env, "LEDGERD_JOIN="+invite.Invite)
	if err := n.Start(); err != nil {
		return nil, err
	}
	return n, n.WaitReady(ctx)
}

// URLs lists the addresses of the nodes' APIs.
func (c *Cluster) URLs() (urls []string) {
	for _, n := range c.Nodes {
		urls = append(urls, n.URL())
	}
	return urls
}

// Client returns a client of all the nodes.
func (c *Cluster) Client(token string) (*client.Client, error) {
	return client.New(client.Config{Addresses: c.URLs(), Token: token})
}

// Leader waits for a node that is ready and says that it leads.
func (c *Cluster) Leader(ctx context.Context) (leader *Node, err error) {
	err = await(ctx, func() error {
		for _, n := range c.Nodes {
			if leads, _ := n.probe(ctx); leads {
				leader = n
				return nil
			}
		}
		return errors.New("no node leads")
	})
	return leader, err
}

// WaitReady waits for every node that is running.
func (c *Cluster) WaitReady(ctx context.Context) error {
	for _, n := range c.Nodes {
		if n.Running() {
			if err := n.WaitReady(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close kills the nodes. It leaves their folders.
func (c *Cluster) Close() {
	for _, n := range c.Nodes {
		n.Kill()
	}
}
