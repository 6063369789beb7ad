package peer

import (
	"context"
	"errors"
	"net/rpc"
	"sync"
)

// Client makes calls to one peer over one connection, which it dials again when it breaks.
type Client struct {
	dialer Dialer
	id     string

	// dialing is a lock that can be waited for under a context.
	dialing chan struct{}
	mu      sync.Mutex
	conn    *rpc.Client
}

// NewClient returns a client for the node with this id.
func NewClient(dialer Dialer, id string) *Client {
	return &Client{dialer: dialer, id: id, dialing: make(chan struct{}, 1)}
}

// Call calls a method. When ctx ends first the connection is dropped, since it may lead to an
// address that the peer has left. After an error, reply must not be read.
func (c *Client) Call(ctx context.Context, address, method string, args, reply any) error {
	conn, err := c.connect(ctx, address)
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { c.drop(conn) })
	err = conn.Call(method, args, reply)
	stop()
	if _, answered := errors.AsType[rpc.ServerError](err); err != nil && !answered {
		c.drop(conn)
	}
	return err
}

func (c *Client) connect(ctx context.Context, address string) (*rpc.Client, error) {
	select {
	case c.dialing <- struct{}{}:
		defer func() { <-c.dialing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	c.mu.Lock()
	conn := c.conn
	c.mu.Unlock()
	if conn != nil {
		return conn, nil
	}
	raw, err := c.dialer.Dial(ctx, RPC, c.id, address)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conn = rpc.NewClient(&idleConn{Conn: raw})
	return c.conn, nil
}

func (c *Client) drop(conn *rpc.Client) {
	c.mu.Lock()
	if c.conn == conn {
		c.conn = nil
	}
	c.mu.Unlock()
	conn.Close()
}

// Close drops the connection.
func (c *Client) Close() {
	c.mu.Lock()
	conn := c.conn
	c.mu.Unlock()
	if conn != nil {
		c.drop(conn)
	}
}
