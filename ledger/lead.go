package ledger

import (
	"log/slog"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/ledger/internal/peer"
)

const (
	leadEvery = 500 * time.Millisecond
	// compactionBurst bounds how long compaction keeps the leader from its other duties.
	compactionBurst = time.Second
	// compactionPause leaves room for callers between steps, unless compaction is compactionSlack behind.
	compactionPause = 20 * time.Millisecond
	compactionSlack = 5 * time.Second
	// promotionLag is how many entries a non-voter may be behind and count as caught up.
	promotionLag = 1024
)

// lead does the leader's duties. Each compares what is with what should be, so a new leader
// finishes what the last one began.
func (n *Node) lead() {
	var (
		current  *reign
		lastTick time.Time
		leaps    leapWatch
	)
	for n.sleep(leadEvery, n.leadNow) {
		waitedOut := leaps.waitedOut(n.machine.Leaps(), time.Now())
		reign := n.reign.Load()
		if reign.leader != n.ID() {
			continue
		}
		// A new leader's state may be behind its log, and it would undo changes it has yet to apply.
		if reign != current && n.Barrier(reign.ctx) != nil {
			continue
		}
		current = reign
		if err := n.tendMembers(reign); err != nil && reign.ctx.Err() == nil {
			slog.Warn("changing the cluster's members", "error", err)
		}
		for start := time.Now(); time.Since(start) < compactionBurst && n.tickDue(lastTick); lastTick = time.Now() {
			var batch fsm.Batch
			batch.Tick(waitedOut)
			if _, err := n.submit(reign.ctx, batch); err != nil {
				break
			}
			if !n.machine.CompactionDue(n.reading.Load().now().Add(-compactionSlack)) {
				n.sleep(compactionPause, nil)
			}
		}
	}
}

func (n *Node) tickDue(last time.Time) bool {
	reading := n.reading.Load()
	return reading.agreed && (time.Since(last) > fsm.TickEvery || n.machine.CompactionDue(reading.now()))
}

// leapWatch times, on the monotonic clock, how long this node has known of the latest leap.
type leapWatch struct {
	leaps uint64
	since time.Time
}

func (w *leapWatch) waitedOut(leaps uint64, now time.Time) uint64 {
	if leaps != w.leaps {
		w.leaps, w.since = leaps, now
	}
	if now.Sub(w.since) < fsm.LeapWait {
		return 0
	}
	return leaps
}

// tendMembers brings Raft's configuration into line with the members, the members' addresses into
// line with what they report, and the cluster version up to what they all support.
func (n *Node) tendMembers(reign *reign) error {
	admin := n.machine.Admin()
	for _, server := range n.configuration() {
		if slices.Contains(admin.Removed, string(server.ID)) {
			return n.raft.RemoveServer(server.ID, 0, submitTimeout).Error()
		}
	}
	version := uint32(fsm.Version)
	for _, member := range admin.Members {
		report := n.reportOf(member.ID)
		if report == nil {
			version = 0
			continue
		}
		version = min(version, report.Version)
		if err := n.tendMember(reign, member, report); err != nil {
			return err
		}
	}
	if version > admin.Version {
		_, err := n.Change(reign.ctx, fsm.AnyRevision, fsm.Change{RaiseVersion: version})
		return err
	}
	return nil
}

func (n *Node) tendMember(reign *reign, member fsm.Member, report *Report) error {
	if report.Member != member {
		if _, err := n.Change(reign.ctx, fsm.AnyRevision, fsm.Change{MoveMember: &report.Member}); err != nil {
			return err
		}
	}
	// Raft keeps the address that a node joined with, since changing it races with replication.
	// The transport dials by id.
	server, present := n.configuration().find(member.ID)
	switch {
	case !present:
		return n.raft.AddNonvoter(raft.ServerID(member.ID), peer.RaftAddress(member.ID, report.RaftAddress), 0, submitTimeout).Error()
	case server.Suffrage != raft.Voter && n.whyNotVoting(report) == "":
		slog.Info("promoting a node to voter", "node", member.ID)
		return n.raft.AddVoter(server.ID, server.Address, 0, submitTimeout).Error()
	}
	return nil
}

func (n *Node) whyNotVoting(report *Report) string {
	reading := n.reading.Load()
	switch {
	case report.Mark.Index == 0 || report.Mark.Index+promotionLag < n.machine.Applied().Index:
		return "it is catching up"
	case !reading.agreed || report.clockNow(time.Now()).Sub(reading.now()).Abs() > limit.ClockSkew:
		return "its clock disagrees with ledger time"
	}
	return ""
}
