package server

import (
	"context"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/replay-ledger/ledgerd/fsm"
)

// change commits the admin command that plan makes from the current state, and returns the revision
// that it leaves. If plan returns nil, nothing is written.
//
// The command names the revision that plan saw. If that is outdated by the time it is applied, plan
// runs again, unless the caller expected a particular revision.
func (s *Server) change(ctx context.Context, expected *uint64, plan func(*fsm.Admin) (*fsm.Change, error)) (uint64, error) {
	for start := time.Now(); time.Since(start) < recheckFor; {
		sess, err := s.read(ctx, fsm.RoleAdmin)
		if err != nil {
			return 0, err
		}
		revision := sess.admin.Revision
		if expected != nil && *expected != revision {
			return 0, connect.Errorf(connect.CodeAborted, "policy and tokens are at revision %d, not %d; look at what changed and try again", revision, *expected)
		}
		change, err := plan(sess.admin)
		if err != nil || change == nil {
			return revision, err
		}
		change.Principal = sess.token.Name
		result, err := s.node.Change(ctx, revision, *change)
		if err != nil {
			return 0, err
		}
		if result.Code == fsm.Done {
			return result.Position, nil
		}
		if result.Code != fsm.Stale {
			return 0, resultError(&result)
		}
	}
	return 0, connect.Errorf(connect.CodeAborted, "other changes kept coming first; try again")
}
