package server

import (
	"context"
	"encoding/hex"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/ledger"
)

// GetStatus implements the AdminService.
func (s *Server) GetStatus(ctx context.Context, _ *ledgerv1.GetStatusRequest) (*ledgerv1.GetStatusResponse, error) {
	sess, denied := s.readEvenAlone(ctx, fsm.RoleAuditor, fsm.RoleMetrics)
	if denied != nil {
		return nil, denied
	}
	s.node.Refresh()
	admin, cluster, state := sess.admin, s.node.Status(), s.machine.Status()
	outcomes := s.metrics.outcomes.byRecipient()
	return &ledgerv1.GetStatusResponse{
		Nodes:    results(cluster.Nodes, describeNode),
		Problems: append(cluster.Problems, stateProblems(admin, state, cluster.Time)...),
		Receivers: results(state.Receivers, func(to *ledgerv1.ReceiverStatus, r *fsm.ReceiverStatus) {
			to.Recipient, to.LiveKeys, to.Capacity = r.Recipient, r.LiveKeys, r.Capacity
			to.Floor, to.Outcomes = timestampOrNil(r.Floor), outcomes[r.Recipient]
		}),
		AnsweredBy: s.node.ID(), Origin: audit.Origin(admin.CheckpointKey), ClusterVersion: admin.Version,
		Revision: admin.Revision, LogSize: state.LogSize, LedgerTime: timestampOrNil(cluster.Time),
		FencedThrough: timestampOrNil(admin.Fence.IssuedThrough), Suspended: admin.Suspended,
		CompactionWaits: state.CompactionWaits,
	}, nil
}

func describeNode(to *ledgerv1.Node, n *ledger.NodeStatus) {
	to.Id, to.Address, to.RaftAddress, to.Leader, to.Voter = n.ID, n.APIAddress, n.RaftAddress, n.Leader, n.Voter
	if r := n.Report; r != nil {
		to.Reachable, to.AppliedIndex, to.StateHash = true, r.Mark.Index, hex.EncodeToString(r.Mark.Hash[:])
		to.Lag, to.ClockOffset, to.FreeDiskBytes = n.Lag, durationpb.New(n.ClockOffset), r.FreeDiskBytes
		to.FirstLogIndex, to.Release, to.SupportedVersion = r.FirstLogIndex, r.Release, r.Version
	}
}

// leapNotice is how long before the dates of a past clock leap the status warns of them.
const leapNotice = 7 * 24 * time.Hour

func stateProblems(admin *fsm.Admin, state fsm.Status, now time.Time) (problems []string) {
	add := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	if admin.Suspended {
		add("the ledger was restored and consumes nothing. Run ledgerctl resume")
	}
	if fence := admin.Fence.IssuedThrough; !now.IsZero() && fence.After(now) {
		add("the fence refuses every envelope for another %s. If it was set on a wrong clock, run ledgerctl fence again", fence.Sub(now).Round(time.Second))
	}
	for _, leap := range admin.Fence.Leaps {
		if leap.ExpiringThrough.After(now) && leap.ExpiringAfter.Before(now.Add(leapNotice)) {
			add("envelopes that expire between %s and %s may be refused, since keys of those dates were spent and dropped while the clocks were ahead. Warn the senders",
				leap.ExpiringAfter.Format(time.RFC3339), leap.ExpiringThrough.Format(time.RFC3339))
		}
	}
	for _, r := range state.Receivers {
		if r.LiveKeys >= r.Capacity-r.Capacity/10 {
			add("receiver %q holds %d of its %d keys, and is refused when full. Raise its capacity or shorten its envelopes' lifetimes",
				r.Recipient, r.LiveKeys, r.Capacity)
		}
		if !now.IsZero() && r.Floor.After(now) {
			add("receiver %q refuses all that expires by %s, since keys were dropped while the clocks were ahead. Run ledgerctl fence",
				r.Recipient, r.Floor.UTC().Format(time.RFC3339))
		}
	}
	return problems
}

func timestampOrNil(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}
