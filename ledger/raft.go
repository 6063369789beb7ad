package ledger

import (
	"context"
	"io"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/ledger/internal/peer"
)

const (
	leaseTimeout    = 500 * time.Millisecond
	electionTimeout = 750 * time.Millisecond
	// commitTimeout is how late an idle follower may learn of a commit.
	commitTimeout   = 20 * time.Millisecond
	handoverTimeout = 2 * time.Second
	cachedEntries   = 64
)

func (n *Node) startRaft() error {
	logger := hclog.New(&hclog.LoggerOptions{Level: hclog.Warn, DisableTime: true, Output: raftLogWriter{n.ctx}})
	config := raft.DefaultConfig()
	config.LocalID, config.Logger = raft.ServerID(n.ID()), logger
	config.LeaderLeaseTimeout, config.HeartbeatTimeout, config.ElectionTimeout = leaseTimeout, electionTimeout, electionTimeout
	config.CommitTimeout = commitTimeout
	config.MaxAppendEntries, config.BatchApplyCh = 32, true
	config.ShutdownOnRemove, config.NoSnapshotRestoreOnStart, config.NoLegacyTelemetry = false, true, true
	// trimLog takes the snapshots, by bytes.
	config.SnapshotThreshold, config.TrailingLogs = math.MaxUint64, math.MaxUint64

	n.transport = newTransport(n, logger)
	n.snapshots = &snapshots{node: n}
	logs, err := raft.NewLogCache(cachedEntries, overlappedLog{n.log, n})
	if err != nil {
		return err
	}
	if n.raft, err = raft.NewRaft(config, applier{n}, logs, n.log, n.snapshots, n.transport); err != nil {
		return err
	}
	close(n.running)
	if c := n.configuration(); len(c.voters()) == 1 && c.isVoter(n.ID()) {
		go n.electSelf()
	}
	return nil
}

// electSelf spares the only voter the wait for an election timeout. If it fails, the node waits.
func (n *Node) electSelf() {
	request := &raft.TimeoutNowRequest{ProtocolVersion: raft.ProtocolVersionMax}
	_ = n.transport.TimeoutNow(raft.ServerID(n.ID()), n.transport.LocalAddr(), request, new(raft.TimeoutNowResponse))
}

// HandOver passes leadership on, if this node has it, so that stopping costs no election timeout.
// Only Close may follow: a transfer that fails can leave Raft refusing entries.
func (n *Node) HandOver() {
	if !n.IsLeader() {
		return
	}
	var best *Report
	for _, id := range n.configuration().voters() {
		if report := n.peers.fresh(id); report != nil && (best == nil || report.Mark.Index > best.Mark.Index) {
			best = report
		}
	}
	if best == nil {
		return
	}
	reign := n.reign.Load()
	go n.raft.LeadershipTransferToServer(raft.ServerID(best.ID), peer.RaftAddress(best.ID, best.RaftAddress))
	// The new leader needs this node's vote if another is down, so stay until there is one.
	for deadline := time.Now().Add(handoverTimeout); time.Now().Before(deadline); reign = n.reign.Load() {
		if reign.leader != "" && reign.leader != n.ID() {
			return
		}
		n.sleep(time.Until(deadline), reign.ctx.Done())
	}
}

// IsLeader reports whether this node believes that it leads.
func (n *Node) IsLeader() bool { return n.raft.State() == raft.Leader }

// reign is one leader's time in office, as this node sees it. leader is "" between leaders.
type reign struct {
	leader string
	ctx    context.Context
	end    context.CancelFunc
}

func (n *Node) newReign(leader string) *reign {
	ctx, end := context.WithCancel(n.ctx)
	return &reign{leader, ctx, end}
}

func (n *Node) followLeader() {
	changes := make(chan raft.Observation, 1)
	n.raft.RegisterObserver(raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	for {
		if _, id := n.raft.LeaderWithID(); string(id) != n.reign.Load().leader {
			n.reign.Swap(n.newReign(string(id))).end()
			slog.Info("leader changed", "node", n.ID(), "leader", string(id))
			signal(n.pollNow)
			signal(n.leadNow)
		}
		select {
		case <-changes:
		case <-n.ctx.Done():
			return
		}
	}
}

// configuration is Raft's latest list of servers.
type configuration []raft.Server

func (n *Node) configuration() configuration {
	<-n.running
	return n.raft.GetConfiguration().Configuration().Servers
}

func (c configuration) find(id string) (raft.Server, bool) {
	if i := slices.IndexFunc(c, func(s raft.Server) bool { return string(s.ID) == id }); i >= 0 {
		return c[i], true
	}
	return raft.Server{}, false
}

func (c configuration) isVoter(id string) bool {
	s, ok := c.find(id)
	return ok && s.Suffrage == raft.Voter
}

func (c configuration) voters() (ids []string) {
	for _, s := range c {
		if s.Suffrage == raft.Voter {
			ids = append(ids, string(s.ID))
		}
	}
	return ids
}

func majorityOf(voters int) int { return voters/2 + 1 }

// applier is the raft.FSM.
type applier struct{ n *Node }

func (a applier) Apply(l *raft.Log) any {
	receipt := Receipt{Index: l.Index, Before: a.n.machine.Applied().Index}
	var err error
	if receipt.Results, err = a.n.machine.Apply(l.Index, l.Data); err != nil {
		a.n.halt(err)
	}
	return receipt
}

// StoreConfiguration makes Raft count a configuration entry as applied, which a snapshot waits for.
func (applier) StoreConfiguration(uint64, raft.Configuration) {}

func (a applier) Snapshot() (raft.FSMSnapshot, error) { return syncPoint{a.n.machine}, nil }

// Restore has nothing to do: the sink installed the state before the snapshot was recorded.
func (applier) Restore(io.ReadCloser) error { return nil }

// syncPoint is a snapshot that copies nothing: the state itself is made durable.
type syncPoint struct{ machine *fsm.Machine }

func (p syncPoint) Persist(s raft.SnapshotSink) error {
	applied := p.machine.Applied().Index
	if err := p.machine.Sync(); err != nil {
		return err
	}
	s.(*sink).snapshot.Applied = applied
	return nil
}

func (syncPoint) Release() {}

type raftLogWriter struct{ ctx context.Context }

func (w raftLogWriter) Write(line []byte) (int, error) {
	// A shutdown breaks every connection, and Raft would report each.
	if w.ctx.Err() == nil {
		_, text, _ := strings.Cut(string(line), "] ")
		slog.Warn("raft", "detail", strings.TrimSpace(text))
	}
	return len(line), nil
}
