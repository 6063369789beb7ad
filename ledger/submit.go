package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/fold"
)

const (
	maxEntryBytes = 1 << 20
	// proposalOverheadBytes makes a waiting proposal count for what its caller holds meanwhile.
	proposalOverheadBytes = 256
	// submitTimeout outlasts an election, so that callers do not see one.
	submitTimeout = 3 * time.Second
	retryPause    = 20 * time.Millisecond
)

// With two entries in flight, one is being written while the other is replicated.
var packing = fold.Limits{InFlight: 2, GroupItems: 4096, GroupBytes: maxEntryBytes, WaitingBytes: 32 << 20}

// ErrUnavailable marks every error of Submit and Barrier. The commands may or may not take effect.
var ErrUnavailable = errors.New("the ledger is unavailable")

var (
	errNoLeader   = errors.New("there is no leader; a majority of the voters must be up and in touch")
	errNotLeader  = errors.New("the node asked is no longer the leader")
	errOverloaded = errors.New("it is overloaded; try again shortly")
)

// Receipt is the outcome of committed commands.
type Receipt struct {
	Results []fsm.Result
	// Index is the entry that held them, and Before the last entry applied before it.
	Index, Before uint64
}

type proposal struct {
	batch fsm.Batch
	// forwarded proposals came from another node, and are not sent on.
	forwarded bool
	deadline  time.Time

	done    chan struct{}
	receipt Receipt
	err     error
}

// Submit commits a batch through the leader, and returns a result for each command. It returns once
// a majority has fsynced them. It tries again across elections, which fsm's commands allow.
func (n *Node) Submit(ctx context.Context, batch fsm.Batch) (Receipt, error) {
	if len(batch.Data) <= maxEntryBytes {
		return n.submit(ctx, batch)
	}
	var all Receipt
	for part := range batch.Split(maxEntryBytes) {
		receipt, err := n.submit(ctx, part)
		if err != nil {
			return Receipt{}, err
		}
		receipt.Results = append(all.Results, receipt.Results...)
		all = receipt
	}
	return all, nil
}

// Barrier returns once this node has applied all that was committed before the call.
//
// It commits an entry with no commands of its own, which proves that the leader still leads.
// Readers share that entry with each other and with writers.
func (n *Node) Barrier(ctx context.Context) error {
	receipt, err := n.submit(ctx, fsm.Batch{})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, submitTimeout)
	defer cancel()
	if n.machine.WaitApplied(ctx, receipt.Before) != nil {
		return fmt.Errorf("%w: this node is catching up; ask another", ErrUnavailable)
	}
	return nil
}

// Change commits one admin command, checked under the given revision.
func (n *Node) Change(ctx context.Context, revision uint64, change fsm.Change) (fsm.Result, error) {
	var batch fsm.Batch
	if err := batch.Change(revision, change); err != nil {
		return fsm.Result{}, err
	}
	receipt, err := n.submit(ctx, batch)
	if err != nil {
		return fsm.Result{}, err
	}
	signal(n.leadNow)
	return receipt.Results[0], nil
}

func (n *Node) submit(ctx context.Context, batch fsm.Batch) (Receipt, error) {
	deadline := time.Now().Add(submitTimeout)
	for {
		reign := n.reign.Load()
		receipt, err := n.propose(ctx, &proposal{batch: batch, deadline: deadline})
		if err == nil {
			return receipt, nil
		}
		if errors.Is(err, errOverloaded) || ctx.Err() != nil || time.Until(deadline) < 2*retryPause ||
			!n.sleep(retryPause, reign.ctx.Done()) {
			return Receipt{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
}

func (n *Node) propose(ctx context.Context, p *proposal) (Receipt, error) {
	p.done = make(chan struct{})
	if n.proposals.Add(p, len(p.batch.Data)+proposalOverheadBytes) != nil {
		return Receipt{}, errOverloaded
	}
	timeout := time.NewTimer(time.Until(p.deadline))
	defer timeout.Stop()
	select {
	case <-p.done:
		return p.receipt, p.err
	case <-timeout.C:
		return Receipt{}, fmt.Errorf("nothing was committed within %s", submitTimeout)
	case <-ctx.Done():
		return Receipt{}, ctx.Err()
	case <-n.ctx.Done():
		return Receipt{}, fsm.ErrClosed
	}
}

// commit makes one entry of a group of proposals, here or on the leader.
func (n *Node) commit(group []*proposal) {
	leading, now := n.IsLeader(), time.Now()
	live, batches := group[:0], make([]fsm.Batch, 0, len(group))
	for _, p := range group {
		switch {
		case now.After(p.deadline): // its caller has gone
		case p.forwarded && !leading:
			p.err = errNotLeader
			close(p.done)
		default:
			live, batches = append(live, p), append(batches, p.batch)
		}
	}
	if len(live) == 0 {
		return
	}
	send := n.forward
	if leading {
		send = n.replicate
	}
	receipt, err := send(batches)
	for _, p := range live {
		if p.err = err; err == nil {
			p.receipt = receipt
			p.receipt.Results, receipt.Results = receipt.Results[:p.batch.Count], receipt.Results[p.batch.Count:]
		}
		close(p.done)
	}
}

func (n *Node) replicate(batches []fsm.Batch) (Receipt, error) {
	reading := n.reading.Load()
	stamp := fsm.Stamp{Time: reading.now(), Agreed: reading.agreed}
	rand.Read(stamp.Seed[:])
	future := n.raft.Apply(fsm.Entry(max(1, n.machine.Admin().Version), stamp, batches...), submitTimeout)
	if err := future.Error(); err != nil {
		return Receipt{}, err
	}
	receipt := future.Response().(Receipt)
	if !stamp.Agreed {
		for i := range receipt.Results {
			if receipt.Results[i].Code == fsm.NoTime {
				receipt.Results[i].Detail = reading.dispute
			}
		}
	}
	return receipt, nil
}

func (n *Node) forward(batches []fsm.Batch) (Receipt, error) {
	reign := n.reign.Load()
	if reign.leader == "" || reign.leader == n.ID() {
		return Receipt{}, errNoLeader
	}
	ctx, cancel := context.WithTimeout(reign.ctx, submitTimeout)
	defer cancel()
	var reply Forwarded
	if err := n.call(ctx, reign.leader, "Peer.Forward", fsm.Concat(batches), &reply); err != nil {
		return Receipt{}, fmt.Errorf("reaching the leader, node %s: %w", reign.leader, err)
	}
	if reply.Overloaded {
		return Receipt{}, errOverloaded
	}
	return reply.Receipt, nil
}
