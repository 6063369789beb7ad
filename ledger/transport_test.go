package ledger

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/hashicorp/raft"
)

func TestALateCopyOfASnapshotCostsAFollowerNoEntries(t *testing.T) {
	leader := startNode(t, nil, nil)
	follower := startNode(t, leader, nil)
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
			ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(leader.ID()),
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
