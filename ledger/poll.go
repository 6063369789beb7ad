package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/release"
)

// Every node polls every other. The reports give ledger time, the comparison of state hashes, the
// addresses of nodes that have moved, and the cluster's status.
const (
	slowPoll    = time.Second
	fastPoll    = 100 * time.Millisecond
	pollTimeout = 2 * time.Second
)

func (n *Node) poll() {
	for {
		n.measureDisk()
		n.checkRoom()
		n.readClocks()
		for _, id := range n.knownIDs() {
			if id != n.ID() {
				n.startGreeting(id)
			}
		}
		pause := slowPoll
		if !n.settled() {
			pause = fastPoll
		}
		if !n.sleep(pause, n.pollNow) {
			return
		}
	}
}

// settled is false while someone is waiting on a poll: for a leader, for the time, or to vote.
func (n *Node) settled() bool {
	return n.reign.Load().leader != "" && n.reading.Load().agreed &&
		len(n.configuration().voters()) == len(n.machine.Admin().Members)
}

// knownIDs lists the members, and the servers that Raft has and the state has not.
func (n *Node) knownIDs() (ids []string) {
	for _, m := range n.machine.Admin().Members {
		ids = append(ids, m.ID)
	}
	for _, s := range n.configuration() {
		if !slices.Contains(ids, string(s.ID)) {
			ids = append(ids, string(s.ID))
		}
	}
	return ids
}

func (n *Node) report() Report {
	first, _ := n.log.FirstIndex()
	free := n.freeDisk.Load()
	return Report{
		Member: n.member(), Clock: n.cfg.Clock().Round(0), Mark: n.machine.Applied(),
		Version: fsm.Version, Release: release.Version(), FirstLogIndex: first,
		FreeDiskBytes: free, LowOnDisk: free < n.cfg.ReserveDiskBytes, at: time.Now(),
	}
}

// reportOf returns this node's report, a reachable peer's, or nil.
func (n *Node) reportOf(id string) *Report {
	if id == n.ID() {
		return new(n.report())
	}
	return n.peers.fresh(id)
}

func (n *Node) startGreeting(id string) {
	n.peers.with(id, func(c *contact) {
		if !c.polling {
			c.polling = true
			n.loops.Go(func() {
				n.greet(id)
				n.peers.with(id, func(c *contact) { c.polling = false })
			})
		}
	})
}

func (n *Node) greet(id string) {
	ctx, cancel := context.WithTimeout(n.ctx, pollTimeout)
	defer cancel()
	mine := n.report()
	var greeting Greeting
	err := n.call(ctx, id, "Peer.Hello", mine, &greeting)
	roundTrip := time.Since(mine.at)
	// A slow answer, as after this process was paused, says little of the peer's clock.
	if err != nil || roundTrip > pollTimeout {
		n.peers.with(id, func(c *contact) { c.answering = false })
		return
	}
	if greeting.Removed {
		n.halt(errRemoved)
	}
	n.peers.toldOf(greeting.Addresses)
	theirs := greeting.Report
	theirs.at = mine.at.Add(roundTrip / 2)
	differs, compared := n.compare(mine.Mark, greeting)
	n.peers.with(id, func(c *contact) {
		theirs.differs = differs || !compared && c.report != nil && c.report.differs
		c.report, c.heard, c.answering = &theirs, time.Now(), true
	})
	n.readClocks()
	signal(n.leadNow)
	if differs {
		n.haltIfOutvoted()
	}
}

// compare sets the two states side by side at an index that both nodes remember.
func (n *Node) compare(mine fsm.Mark, greeting Greeting) (differs, compared bool) {
	if greeting.Echo.Index != 0 {
		return greeting.Echo != mine, true
	}
	mark, ok := n.machine.MarkAt(greeting.Report.Mark.Index)
	return ok && mark != greeting.Report.Mark, ok
}

// haltIfOutvoted stops this node if most of the voters have another state. Two nodes that differ
// only with each other cannot tell which is right.
func (n *Node) haltIfOutvoted() {
	voters := n.configuration().voters()
	var against []string
	for _, id := range voters {
		if report := n.peers.recent(id); report != nil && report.differs {
			against = append(against, id)
		}
	}
	if len(against) >= majorityOf(len(voters)) {
		n.halt(fmt.Errorf("%w: its state hash differs from that of nodes %v", ErrDamaged, against))
	}
}
