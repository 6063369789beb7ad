package ledger

import (
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/fsm"
)

func TestAUsedInviteServesItsNodeOnlyUntilThatHasRun(t *testing.T) {
	sponsor := startNode(t, nil, nil)
	text, hash := sponsor.NewInvite()
	_, err := sponsor.Change(t.Context(), fsm.AnyRevision, fsm.Change{Invite: &fsm.NewInvite{Hash: hash, Uses: 1, TTL: time.Hour}})
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	cfg := Config{Listener: listener, RaftAddress: listener.Addr().String(), Halt: func(err error) { panic(err) }}
	id := newNodeID()
	// Each folder is one that an interrupted join would leave.
	join := func() error {
		cfg.Dir = filepath.Join(t.TempDir(), "node")
		must(t, claimFolder(cfg.Dir))
		must(t, writeFile(cfg.Dir, joiningFile, []byte(id)))
		return Join(t.Context(), cfg, text)
	}
	must(t, join())
	must(t, join())
	n, err := Start(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	eventually(t, n.Ready)

	if err := join(); err == nil || !strings.Contains(err.Error(), "used up") {
		t.Errorf("a second folder under the id of a voter: %v", err)
	}
}
