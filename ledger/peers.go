package ledger

import (
	"sync"
	"time"

	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/ledger/internal/peer"
)

// reportLifetime is how long a peer counts as reachable after it last answered.
const reportLifetime = 4 * time.Second

// Report is what a node says about itself when it is polled.
type Report struct {
	fsm.Member
	// Clock is its wall clock, and Mark its state.
	Clock time.Time
	Mark  fsm.Mark
	// Version is the newest cluster version that it supports.
	Version       uint32
	Release       string
	FirstLogIndex uint64
	FreeDiskBytes uint64
	LowOnDisk     bool

	// at is when it was made, on this node's monotonic clock.
	at time.Time
	// differs is set if its state hash and this node's differed when last compared.
	differs bool
}

// clockNow carries the report's clock forward.
func (r *Report) clockNow(now time.Time) time.Time { return r.Clock.Add(now.Sub(r.at)) }

// peers is what this node knows of the others.
type peers struct {
	mu    sync.Mutex
	known map[string]*contact
}

type contact struct {
	client *peer.Client
	// address is where the peer last said it was. It outranks the list of members, which cannot
	// change until a quorum has found each other.
	address string
	heard   time.Time
	report  *Report
	// answering is whether the last poll was answered, and polling whether one is under way.
	answering, polling bool
}

// with runs use on a peer's entry, under the lock.
func (p *peers) with(id string, use func(*contact)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.known[id] == nil {
		if p.known == nil {
			p.known = map[string]*contact{}
		}
		p.known[id] = new(contact)
	}
	use(p.known[id])
}

func (p *peers) client(dialer peer.Dialer, id string) (client *peer.Client) {
	p.with(id, func(c *contact) {
		if c.client == nil {
			c.client = peer.NewClient(dialer, id)
		}
		client = c.client
	})
	return client
}

// greetedBy notes a peer's poll, and reports whether that peer had been out of reach.
func (p *peers) greetedBy(id, address string) (returned bool) {
	p.with(id, func(c *contact) {
		returned = !c.answering && time.Since(c.heard) > fastPoll
		c.address, c.heard = address, time.Now()
	})
	return returned
}

// addresses lists the peers that answer.
func (p *peers) addresses() map[string]string {
	p.mu.Lock()
	defer p.mu.Unlock()
	addresses := map[string]string{}
	for id, c := range p.known {
		if c.answering {
			addresses[id] = c.report.RaftAddress
		}
	}
	return addresses
}

// toldOf takes another node's word for the addresses of peers that do not answer.
func (p *peers) toldOf(addresses map[string]string) {
	for id, address := range addresses {
		p.with(id, func(c *contact) {
			if !c.answering {
				c.address = address
			}
		})
	}
}

// recent returns a peer's last report if it is still of use, or nil.
func (p *peers) recent(id string) (report *Report) {
	p.with(id, func(c *contact) {
		if c.report != nil && time.Since(c.report.at) < reportLifetime {
			report = c.report
		}
	})
	return report
}

// fresh is like recent, but nil as soon as a poll has failed.
func (p *peers) fresh(id string) *Report {
	answering := false
	p.with(id, func(c *contact) { answering = c.answering })
	if !answering {
		return nil
	}
	return p.recent(id)
}

func (p *peers) heardSince(id string, t time.Time) (heard bool) {
	p.with(id, func(c *contact) { heard = c.heard.After(t) })
	return heard
}

func (p *peers) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.known {
		if c.client != nil {
			c.client.Close()
		}
	}
}

// addressOf returns the best known address of a node, or "".
func (n *Node) addressOf(id string) (address string) {
	if id == n.ID() {
		return n.cfg.RaftAddress
	}
	if n.peers.with(id, func(c *contact) { address = c.address }); address != "" {
		return address
	}
	if member, _ := n.machine.Admin().Member(id); member.RaftAddress != "" {
		return member.RaftAddress
	}
	// After a crash the state may be behind the log.
	server, _ := n.configuration().find(id)
	_, address = peer.SplitRaftAddress(server.Address)
	return address
}
