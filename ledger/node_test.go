package ledger

import (
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/replay-ledger/ledgerd/fsm"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, condition func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); condition() != nil; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			must(t, condition())
		}
	}
}

// startNode starts a new ledger, or a new member of the given node's.
func startNode(t *testing.T, sponsor *Node, fs vfs.FS) *Node {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	cfg := Config{
		Dir: filepath.Join(t.TempDir(), "node"), Listener: listener, RaftAddress: listener.Addr().String(),
		FS: fs, Halt: func(err error) { panic(err) },
	}
	if sponsor == nil {
		_, err = Init(cfg.Dir)
	} else {
		text, hash := sponsor.NewInvite()
		_, err = sponsor.Change(t.Context(), fsm.AnyRevision, fsm.Change{Invite: &fsm.NewInvite{Hash: hash, Uses: 1, TTL: time.Hour}})
		must(t, err)
		err = Join(t.Context(), cfg, text)
	}
	must(t, err)
	n, err := Start(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	eventually(t, n.Ready)
	return n
}
