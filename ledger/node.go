// Package ledger is one replicated node: Raft, the packing of commands into entries, ledger time,
// forwarding to the leader, and membership. It carries callers' commands without reading them.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/fold"
	"github.com/replay-ledger/ledgerd/internal/pki"
	"github.com/replay-ledger/ledgerd/ledger/internal/peer"
	"github.com/replay-ledger/ledgerd/ledger/internal/raftlog"
)

// Defaults for Config.
const (
	DefaultRetainLogBytes   = 64 << 20
	DefaultReserveDiskBytes = 512 << 20
)

// Config describes a node.
type Config struct {
	// Dir is a folder that Init, Restore or Join has filled.
	Dir string
	// Listener accepts peers. The node closes it.
	Listener net.Listener
	// Dial connects to a peer's host and port. Nil means TCP.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// RaftAddress is the host and port, and APIAddress the URL, that the node advertises.
	RaftAddress, APIAddress string

	// RetainLogBytes is how much Raft log is kept, so that a follower can catch up without a snapshot.
	RetainLogBytes int64
	// ReserveDiskBytes is the free space below which new calls are refused.
	ReserveDiskBytes uint64

	// Clock is the wall clock, and FS the file system under the log and the state. Nil means the real one.
	Clock func() time.Time
	FS    vfs.FS

	// Halt is called when the node can no longer be trusted, with the reason and the remedy. It
	// must not return: it ends the process.
	Halt func(error)
}

// Node is a running member of a cluster.
type Node struct {
	cfg      Config
	identity identity
	ca       *pki.Authority
	dialer   peer.Dialer

	log       *raftlog.Store
	machine   *fsm.Machine
	snapshots *snapshots
	transport *transport
	raft      *raft.Raft
	// running is closed once raft is set. Raft's own goroutines may ask for it before then.
	running chan struct{}

	proposals *fold.Queue[*proposal]
	peers     peers
	reading   atomic.Pointer[reading]
	freeDisk  atomic.Uint64
	lowOnDisk atomic.Pointer[[]string]
	reign     atomic.Pointer[reign]
	// caughtUp is set after the first barrier since the start.
	caughtUp atomic.Bool
	// pollNow and leadNow cut short the sleep of the two loops.
	pollNow, leadNow chan struct{}

	ctx   context.Context
	stop  context.CancelFunc
	loops sync.WaitGroup
}

// Start verifies the folder and starts the node. It never creates a ledger.
func Start(cfg Config) (*Node, error) {
	cfg.fillDefaults()
	n := &Node{cfg: cfg, running: make(chan struct{}), pollNow: make(chan struct{}, 1), leadNow: make(chan struct{}, 1)}
	n.ctx, n.stop = context.WithCancel(context.Background())
	if err := n.start(); err != nil {
		return nil, errors.Join(explain(cfg.Dir, err), n.Close())
	}
	return n, nil
}

func (cfg *Config) fillDefaults() {
	if cfg.RetainLogBytes == 0 {
		cfg.RetainLogBytes = DefaultRetainLogBytes
	}
	if cfg.Clock == nil {
		cfg.Clock = time.Now
	}
	if cfg.FS == nil {
		cfg.FS = vfs.Default
	}
}

func (n *Node) start() (err error) {
	if n.identity, err = loadIdentity(n.cfg.Dir); err != nil {
		return err
	}
	if n.ca, n.dialer, err = n.identity.credentials(); err != nil {
		return err
	}
	n.dialer.Connect = n.cfg.Dial
	if err := checkNotHalted(n.cfg.Dir); err != nil {
		return err
	}
	if err := endJoin(n.cfg.Dir); err != nil {
		return err
	}
	if n.log, err = raftlog.Open(n.cfg.Dir, n.cfg.FS, n.halt); err != nil {
		return err
	}
	if n.machine, err = fsm.Open(n.stateOptions()); err != nil {
		return stateError(err)
	}
	if err := checkReached(n.machine.Applied().Index, n.log.Snapshot()); err != nil {
		return err
	}
	n.proposals = fold.New(packing, n.commit)
	n.reading.Store(&reading{wall: n.cfg.Clock().Round(0), at: time.Now()})
	n.reign.Store(n.newReign(""))
	n.measureDisk()
	if err := n.startRaft(); err != nil {
		return fmt.Errorf("starting Raft: %w", err)
	}
	handlers := map[peer.Protocol]peer.Handler{peer.Raft: n.serveRaft, peer.RPC: n.serveRPC, peer.Join: n.serveJoin}
	n.loops.Go(func() { n.dialer.Serve(n.ctx, n.cfg.Listener, handlers) })
	n.loops.Go(n.transport.screen)
	n.loops.Go(n.followLeader)
	n.loops.Go(n.poll)
	n.loops.Go(n.scrub)
	// These wait on Raft's futures, which may hang after a shutdown, so Close does not wait for them.
	go n.lead()
	go n.trimLog()
	go n.catchUp()
	return nil
}

func (n *Node) stateOptions() fsm.Options {
	return fsm.Options{Dir: n.cfg.Dir, FS: n.cfg.FS, Fail: n.halt}
}

// Close stops the node.
func (n *Node) Close() error {
	n.stop()
	n.cfg.Listener.Close()
	var errs []error
	if n.raft != nil {
		errs = append(errs, n.raft.Shutdown().Error())
	}
	n.loops.Wait()
	n.peers.close()
	if n.machine != nil {
		errs = append(errs, n.machine.Close())
	}
	if n.log != nil {
		errs = append(errs, n.log.Close())
	}
	return errors.Join(errs...)
}

// ID is the node's name in the cluster.
func (n *Node) ID() string { return n.identity.ID }

// Machine is this node's copy of the state. Call Barrier before trusting a read of it.
func (n *Node) Machine() *fsm.Machine { return n.machine }

// Authority is the cluster's CA.
func (n *Node) Authority() *pki.Authority { return n.ca }

// CACertificate is the cluster's CA certificate, in PEM.
func (n *Node) CACertificate() []byte { return n.identity.CA.PEM() }

func (n *Node) member() fsm.Member {
	return fsm.Member{ID: n.ID(), RaftAddress: n.cfg.RaftAddress, APIAddress: n.cfg.APIAddress}
}

// Ready says why the node should not be sent calls, or returns nil.
func (n *Node) Ready() error {
	member, _ := n.machine.Admin().Member(n.ID())
	switch {
	case n.reign.Load().leader == "":
		return errNoLeader
	case !n.caughtUp.Load() || member != n.member():
		return errors.New("this node is catching up")
	case !n.configuration().isVoter(n.ID()):
		return errors.New("this node is not a voter yet")
	}
	return nil
}

func (n *Node) catchUp() {
	for n.Barrier(n.ctx) != nil {
		if !n.sleep(100*time.Millisecond, nil) {
			return
		}
	}
	n.caughtUp.Store(true)
	slog.Info("caught up", "node", n.ID(), "applied", n.machine.Applied().Index)
}

// sleep waits for d or for a signal, and reports whether the node is still running.
func (n *Node) sleep(d time.Duration, signal <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-signal:
	case <-n.ctx.Done():
	}
	return n.ctx.Err() == nil
}

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
