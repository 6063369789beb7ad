package ledger

import (
	"errors"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/replay-ledger/ledgerd/ledger/internal/raftlog"
)

func TestNothingCommitsOnALeadersUnsyncedCopy(t *testing.T) {
	for name, withFollower := range map[string]bool{"alone": false, "with a follower": true} {
		t.Run(name, func(t *testing.T) {
			var stall sync.RWMutex
			leader := startNode(t, nil, errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if op.Kind == errorfs.OpFileSyncData && filepath.Base(filepath.Dir(op.Path)) == raftlog.LogDir {
					stall.RLock()
					defer stall.RUnlock()
				}
				return nil
			})))
			holder := leader
			if withFollower {
				holder = startNode(t, leader, nil)
			}
			must(t, leader.Barrier(t.Context()))

			stall.Lock()
			before, _ := leader.log.LastIndex()
			answered := make(chan error, 1)
			go func() { answered <- leader.Barrier(t.Context()) }()
			eventually(t, func() error {
				if last, _ := holder.log.LastIndex(); last <= before {
					return errors.New("the entry has not been written while the leader syncs")
				}
				return nil
			})
			select {
			case err := <-answered:
				if err == nil {
					t.Error("the call was answered before the leader had synced")
				}
			case <-time.After(200 * time.Millisecond):
			}
			if committed := leader.raft.CommitIndex(); committed > before {
				t.Errorf("entry %d was committed before the leader had synced it", committed)
			}
			stall.Unlock()
			eventually(t, func() error { return leader.Barrier(t.Context()) })
		})
	}
}
