package ledger

import (
	"slices"

	"github.com/hashicorp/raft"

	"github.com/replay-ledger/ledgerd/ledger/internal/raftlog"
)

// overlappedLog lets a leader's fsync run while its followers do theirs. Raft would wait for the
// first before it began the others.
//
// Raft then counts the leader's copy of an entry too early. That commits nothing by itself while
// there is another voter, and the transport holds back each follower's acknowledgement until the
// leader's copy is synced too. So no entry commits with fewer than a majority of synced copies.
type overlappedLog struct {
	*raftlog.Store
	node *Node
}

// StoreLogs runs in Raft's main loop, so neither the role nor the voters can change meanwhile. An
// entry that changes the voters is synced at once, and with it all before it.
func (o overlappedLog) StoreLogs(logs []*raft.Log) error {
	onlyCommands := !slices.ContainsFunc(logs, func(l *raft.Log) bool { return l.Type != raft.LogCommand })
	if onlyCommands && len(o.node.configuration().voters()) > 1 && o.node.IsLeader() {
		return o.Append(logs)
	}
	return o.Store.StoreLogs(logs)
}

// awaitOwnCopy returns once this node has synced the entries that it sent.
func (n *Node) awaitOwnCopy(sent []*raft.Log) error {
	if len(sent) == 0 {
		return nil
	}
	return n.log.AwaitSynced(sent[len(sent)-1].Index)
}
