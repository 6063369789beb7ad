package ledger

import (
	"bytes"
	"errors"
	"io"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/raft"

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
func startNode(t *testing.T, sponsor *Node) *Node {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	cfg := Config{
		Dir: filepath.Join(t.TempDir(), "node"), Listener: listener, RaftAddress: listener.Addr().String(),
		Halt: func(err error) { panic(err) },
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

func TestALateCopyOfASnapshotCostsAFollowerNoEntries(t *testing.T) {
	leader := startNode(t, nil)
	follower := startNode(t, leader)
	meta, stream, err := leader.snapshots.Open("")
	must(t, err)
	archive, err := io.ReadAll(stream)
	must(t, errors.Join(err, stream.Close()))
	eventually(t, func() error { return follower.Barrier(t.Context()) })
	acknowledged := follower.machine.Applied().Index

	to, _ := leader.transport.ServerAddr(raft.ServerID(follower.ID()))
	var resp raft.InstallSnapshotResponse
	eventually(t, func() error {
		err := leader.transport.NetworkTransport.InstallSnapshot(raft.ServerID(follower.ID()), to, &raft.InstallSnapshotRequest{
			RPCHeader:       raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(leader.ID())},
			SnapshotVersion: meta.Version, Term: leader.raft.CurrentTerm(), LastLogIndex: meta.Index, LastLogTerm: meta.Term,
			Configuration: raft.EncodeConfiguration(meta.Configuration), ConfigurationIndex: meta.ConfigurationIndex, Size: meta.Size,
		}, &resp, bytes.NewReader(archive))
		if err == nil && !resp.Success {
			err = errors.New("the leader is not told that the follower has the snapshot")
		}
		return err
	})
	if err := follower.log.GetLog(acknowledged, new(raft.Log)); err != nil {
		t.Fatalf("entry %d, which the follower had acknowledged: %v", acknowledged, err)
	}
}
