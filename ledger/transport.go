package ledger

import (
	"io"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/replay-ledger/ledgerd/ledger/internal/peer"
)

const (
	raftCallTimeout = 5 * time.Second
	pooledConns     = 2
)

// transport is Raft's network transport with some of its habits changed. It embeds the concrete
// type: behind the interface, pre-vote would silently be lost.
type transport struct {
	*raft.NetworkTransport
	node   *Node
	stream *peer.Stream
	// screened carries the incoming calls that Raft is to see.
	screened chan raft.RPC
}

func newTransport(n *Node, logger hclog.Logger) *transport {
	t := &transport{node: n, stream: peer.NewStream(n.ctx, n.dialer, peer.RaftAddress(n.ID(), n.cfg.RaftAddress))}
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:                  t.stream,
		ServerAddressProvider:   t,
		Logger:                  logger,
		MaxPool:                 pooledConns,
		Timeout:                 raftCallTimeout,
		MsgpackUseNewTimeFormat: true,
		// No pipeline: its acknowledgements would get past AppendEntries, which overlappedLog relies on.
		MaxRPCsInFlight: 1,
	})
	t.screened = make(chan raft.RPC)
	return t
}

// Consumer implements raft.Transport.
func (t *transport) Consumer() <-chan raft.RPC { return t.screened }

// screen keeps from Raft a snapshot that the log already covers, such as a copy that was held up
// while a later one got through. Raft would clear the log, and with it entries that this node has
// acknowledged since.
func (t *transport) screen() {
	for done := t.node.ctx.Done(); ; {
		select {
		case rpc := <-t.NetworkTransport.Consumer():
			if req, ok := rpc.Command.(*raft.InstallSnapshotRequest); ok && t.node.log.Covers(req.LastLogIndex, req.LastLogTerm) {
				go t.skipSnapshot(rpc, req.Term)
				continue
			}
			select {
			case t.screened <- rpc:
			case <-done:
			}
		case <-done:
			return
		}
	}
}

func (t *transport) skipSnapshot(rpc raft.RPC, leaderTerm uint64) {
	_, err := io.Copy(io.Discard, rpc.Reader)
	term := t.node.raft.CurrentTerm()
	rpc.Respond(&raft.InstallSnapshotResponse{Term: term, Success: term == leaderTerm}, err)
}

func (n *Node) serveRaft(conn net.Conn, id string) {
	if !n.isRemoved(id) {
		n.transport.stream.Handle(conn)
	}
}

// ServerAddr implements raft.ServerAddressProvider.
func (t *transport) ServerAddr(id raft.ServerID) (raft.ServerAddress, error) {
	return peer.RaftAddress(string(id), t.node.addressOf(string(id))), nil
}

// SetHeartbeatHandler declines the fast path, which races with Raft's main loop and can stamp an
// entry with the wrong term (hashicorp/raft issue 695).
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

// A pooled connection to a peer that has restarted fails once. A vote that was lost to one would
// cost a whole election timeout.
func pastStaleConns(call func() error) (err error) {
	start := time.Now()
	for range pooledConns + 1 {
		if err = call(); err == nil || time.Since(start) > leaseTimeout {
			break
		}
	}
	return err
}

func (t *transport) RequestVote(id raft.ServerID, to raft.ServerAddress, args *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	return pastStaleConns(func() error { return t.NetworkTransport.RequestVote(id, to, args, resp) })
}

func (t *transport) RequestPreVote(id raft.ServerID, to raft.ServerAddress, args *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	return pastStaleConns(func() error { return t.NetworkTransport.RequestPreVote(id, to, args, resp) })
}

func (t *transport) TimeoutNow(id raft.ServerID, to raft.ServerAddress, args *raft.TimeoutNowRequest, resp *raft.TimeoutNowResponse) error {
	return pastStaleConns(func() error { return t.NetworkTransport.TimeoutNow(id, to, args, resp) })
}

func (t *transport) AppendEntries(id raft.ServerID, to raft.ServerAddress, args *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	err := pastStaleConns(func() error { return t.NetworkTransport.AppendEntries(id, to, args, resp) })
	if err != nil {
		return t.awaitPeer(id, err)
	}
	return t.node.awaitOwnCopy(args.Entries)
}

func (t *transport) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, args *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	return t.awaitPeer(id, t.NetworkTransport.InstallSnapshot(id, to, args, resp, data))
}

// awaitPeer holds an error back until the peer is heard from again. Raft backs off for up to ten
// seconds after repeated failures, and a node that had just returned would wait that long.
func (t *transport) awaitPeer(id raft.ServerID, err error) error {
	if err == nil {
		return nil
	}
	n, failed := t.node, time.Now()
	for {
		_, member := n.configuration().find(string(id))
		if !member || !n.IsLeader() || n.peers.heardSince(string(id), failed) || !n.sleep(20*time.Millisecond, nil) {
			return err
		}
	}
}
