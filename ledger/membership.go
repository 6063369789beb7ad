package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

var errRemoved = errors.New("this node has been removed from the cluster; to bring it back, empty its folder and join with a new invite")

// isRemoved holds off until Raft's configuration has dropped the node too: until then, that very
// change may need its vote.
func (n *Node) isRemoved(id string) bool {
	if !slices.Contains(n.machine.Admin().Removed, id) {
		return false
	}
	_, present := n.configuration().find(id)
	return !present
}

// CheckRemoval says whether the voters that would remain could carry on without the given node.
func (n *Node) CheckRemoval(id string) error {
	remaining := slices.DeleteFunc(n.configuration().voters(), func(v string) bool { return v == id })
	reachable := 0
	for _, v := range remaining {
		if n.reportOf(v) != nil {
			reachable++
		}
	}
	if reachable < majorityOf(len(remaining)) {
		return fmt.Errorf("without node %s, %d of %d voters would be reachable, which is no majority; "+
			"remove the unreachable nodes first", id, reachable, len(remaining))
	}
	return nil
}

// AwaitRemoval returns once a removed member has left Raft's configuration, as this node sees it.
func (n *Node) AwaitRemoval(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, submitTimeout)
	defer cancel()
	// A node that is being removed may never be sent the entry that removes it.
	for id != n.ID() && !n.isRemoved(id) {
		if !n.sleep(10*time.Millisecond, ctx.Done()) || ctx.Err() != nil {
			return fmt.Errorf("%w: the removal is recorded, and takes effect once there is a leader", ErrUnavailable)
		}
	}
	return nil
}
