package ledger

import (
	"context"
	"errors"
	"net"
	"net/rpc"
	"time"

	"github.com/replay-ledger/ledgerd/fsm"
)

// peerService answers the calls of one peer. Calls travel as gob, so members may be added to their
// types, and none may change its meaning.
type peerService struct {
	node *Node
	from string
}

func (n *Node) serveRPC(conn net.Conn, id string) {
	server := rpc.NewServer()
	if err := server.RegisterName("Peer", peerService{n, id}); err != nil {
		panic(err) // the methods below no longer fit net/rpc
	}
	server.ServeConn(conn)
}

func (n *Node) call(ctx context.Context, id, method string, args, reply any) error {
	return n.peers.client(n.dialer, id).Call(ctx, n.addressOf(id), method, args, reply)
}

// Forwarded is the leader's answer to a follower's commands.
type Forwarded struct {
	Receipt    Receipt
	Overloaded bool
}

// Forward commits a follower's commands, if this node leads.
func (s peerService) Forward(batch fsm.Batch, reply *Forwarded) (err error) {
	if s.node.isRemoved(s.from) {
		return errRemoved
	}
	p := &proposal{batch: batch, forwarded: true, deadline: time.Now().Add(submitTimeout)}
	reply.Receipt, err = s.node.propose(s.node.ctx, p)
	if errors.Is(err, errOverloaded) {
		reply.Overloaded = true
		return nil
	}
	return err
}

// Greeting answers a poll.
type Greeting struct {
	Report Report
	// Echo is the answerer's mark at the asker's applied index, if it has one.
	Echo fsm.Mark
	// Addresses says where the answerer reaches its peers, so that two nodes which have both moved
	// find each other through one that has not.
	Addresses map[string]string
	// Removed tells the asker that it is no longer a member.
	Removed bool
}

// Hello trades reports.
func (s peerService) Hello(theirs Report, reply *Greeting) error {
	n := s.node
	if reply.Removed = n.isRemoved(s.from); reply.Removed {
		return nil
	}
	if n.peers.greetedBy(s.from, theirs.RaftAddress) {
		signal(n.pollNow)
	}
	reply.Report, reply.Addresses = n.report(), n.peers.addresses()
	if echo, ok := n.machine.MarkAt(theirs.Mark.Index); ok {
		reply.Echo = echo
	}
	return nil
}

// CreateToken serves RecoverAdmin.
func (s peerService) CreateToken(token fsm.Token, reply *fsm.Result) (err error) {
	if s.from != s.node.ID() {
		return errors.New("the folder is not this node's")
	}
	change := fsm.Change{Principal: "(folder of " + s.from + ")", CreateToken: &token}
	*reply, err = s.node.Change(s.node.ctx, fsm.AnyRevision, change)
	return err
}
