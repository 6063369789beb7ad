package peer

import (
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// idleTimeout ends a transfer that has stalled. Raft's own deadline for a snapshot grows with its
// size, to hours.
const idleTimeout = 15 * time.Second

// RaftAddress is how a node appears in Raft's configuration. With the id in it, a new node can take
// over the address of a dead one, and a dial knows whom to expect.
func RaftAddress(id, address string) raft.ServerAddress {
	return raft.ServerAddress(id + "@" + address)
}

// SplitRaftAddress undoes RaftAddress.
func SplitRaftAddress(a raft.ServerAddress) (id, address string) {
	id, address, _ = strings.Cut(string(a), "@")
	return id, address
}

// Stream is the raft.StreamLayer.
type Stream struct {
	// Receiving is set while a snapshot is coming in.
	Receiving atomic.Bool

	ctx      context.Context
	cancel   context.CancelFunc
	dialer   Dialer
	self     raft.ServerAddress
	incoming chan net.Conn
}

// NewStream returns a stream layer whose connections end with ctx.
func NewStream(ctx context.Context, dialer Dialer, self raft.ServerAddress) *Stream {
	ctx, cancel := context.WithCancel(ctx)
	return &Stream{ctx: ctx, cancel: cancel, dialer: dialer, self: self, incoming: make(chan net.Conn)}
}

// Handle gives a connection to Raft, and returns when Raft is done with it.
func (s *Stream) Handle(conn net.Conn) {
	closed := make(chan struct{})
	wrapped := &idleConn{Conn: conn, reading: &s.Receiving, onClose: sync.OnceFunc(func() { close(closed) })}
	select {
	case s.incoming <- wrapped:
		select {
		case <-closed:
		case <-s.ctx.Done():
		}
	case <-s.ctx.Done():
	}
}

// Accept implements net.Listener.
func (s *Stream) Accept() (net.Conn, error) {
	select {
	case conn := <-s.incoming:
		return conn, nil
	case <-s.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener.
func (s *Stream) Close() error {
	s.cancel()
	return nil
}

// Addr implements net.Listener.
func (s *Stream) Addr() net.Addr { return streamAddr(s.self) }

// Dial implements raft.StreamLayer.
func (s *Stream) Dial(to raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	id, address := SplitRaftAddress(to)
	conn, err := s.dialer.Dial(s.ctx, Raft, id, address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(s.ctx, func() { conn.Close() })
	return &idleConn{Conn: conn, onClose: func() { stop() }}, nil
}

type streamAddr string

func (streamAddr) Network() string  { return "tcp" }
func (a streamAddr) String() string { return string(a) }

// idleConn fails a write that makes no progress, and likewise a read while reading is set.
type idleConn struct {
	net.Conn
	reading *atomic.Bool
	timed   bool
	onClose func()
}

func (c *idleConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(idleTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func (c *idleConn) Read(p []byte) (int, error) {
	if timed := c.reading != nil && c.reading.Load(); timed || c.timed {
		var deadline time.Time
		if c.timed = timed; timed {
			deadline = time.Now().Add(idleTimeout)
		}
		if err := c.SetReadDeadline(deadline); err != nil {
			return 0, err
		}
	}
	return c.Conn.Read(p)
}

func (c *idleConn) Close() error {
	if c.onClose != nil {
		c.onClose()
	}
	return c.Conn.Close()
}
