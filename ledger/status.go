package ledger

import (
	"fmt"
	"time"

	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/limit"
)

const (
	// lagWarning is well above what a second between polls accounts for.
	lagWarning   = 20_000
	clockWarning = limit.ClockSkew / 6
)

// Status is one node's view of the cluster.
type Status struct {
	Nodes []NodeStatus
	// Time is ledger time, or zero while the clocks disagree.
	Time time.Time
	// Term is Raft's, and LogBytes the size of this node's Raft log.
	Term     uint64
	LogBytes int64
	// Problems says what is wrong, and what to do.
	Problems []string
}

// NodeStatus describes one node.
type NodeStatus struct {
	fsm.Member
	Leader, Voter bool
	// Report is nil if the node is out of reach, and the members after it are then zero.
	Report *Report
	// Lag is how many entries it is behind the node that is furthest ahead.
	Lag uint64
	// ClockOffset is its clock less this node's.
	ClockOffset time.Duration
}

// Status describes the cluster from the latest polls. It needs no quorum.
func (n *Node) Status() Status {
	status := Status{Term: n.raft.CurrentTerm(), LogBytes: n.log.Bytes()}
	config, leader, reading := n.configuration(), n.reign.Load().leader, n.reading.Load()
	var furthest uint64
	for _, id := range n.knownIDs() {
		node := NodeStatus{Leader: id == leader, Voter: config.isVoter(id), Report: n.reportOf(id)}
		node.Member, _ = n.machine.Admin().Member(id)
		node.ID, node.RaftAddress = id, n.addressOf(id)
		if node.Report != nil {
			node.Member = node.Report.Member
			node.ClockOffset = node.Report.clockNow(time.Now()).Sub(n.cfg.Clock().Round(0))
			furthest = max(furthest, node.Report.Mark.Index)
		}
		status.Nodes = append(status.Nodes, node)
	}
	if leader == "" {
		status.Problems = append(status.Problems, errNoLeader.Error()+". If they cannot be brought back, use ledgerd restore")
	}
	if reading.agreed {
		status.Time = reading.now()
	} else if leader != "" {
		status.Problems = append(status.Problems, reading.dispute+". Nothing is consumed until the clocks are corrected")
	}
	for i := range status.Nodes {
		node := &status.Nodes[i]
		if node.Report != nil {
			node.Lag = furthest - node.Report.Mark.Index
		}
		for _, problem := range n.problemsOf(node, status.Time) {
			status.Problems = append(status.Problems, "node "+node.ID+" "+problem)
		}
	}
	return status
}

func (n *Node) problemsOf(node *NodeStatus, ledgerTime time.Time) (problems []string) {
	add := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	report := node.Report
	if report == nil {
		add("does not answer at %s. Start it, or if it is lost, run ledgerctl cluster remove %s and join a new one", node.RaftAddress, node.ID)
		return problems
	}
	if why := n.whyNotVoting(report); !node.Voter && why != "" {
		add("is not a voter yet: %s", why)
	}
	if report.differs {
		add("has a different state hash from node %s. The one that a majority contradicts halts; replace it", n.ID())
	}
	if report.LowOnDisk {
		add("has %d MiB of disk left, which is below its reserve. Free some space or grow the disk", report.FreeDiskBytes>>20)
	}
	if node.Lag > lagWarning {
		add("is %d entries behind. Check its disk and network", node.Lag)
	}
	if off := report.clockNow(time.Now()).Sub(ledgerTime); !ledgerTime.IsZero() && off.Abs() > clockWarning {
		add("has a clock that is %s from ledger time. Correct it", off.Round(time.Second))
	}
	return problems
}

// Refresh polls every peer now, so that the next Status is of this moment. It waits only briefly
// for a peer that does not answer.
func (n *Node) Refresh() {
	ids := n.knownIDs()
	done := make(chan struct{}, len(ids))
	for _, id := range ids {
		go func() {
			if id != n.ID() {
				n.greet(id)
			}
			done <- struct{}{}
		}()
	}
	deadline := time.Now().Add(leaseTimeout)
	for range ids {
		n.sleep(time.Until(deadline), done)
	}
}
