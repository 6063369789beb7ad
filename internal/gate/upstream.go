package gate

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"
)

const (
	dialTimeout = 3 * time.Second
	// idleTimeout is below any common server's, so that the agent does not close a connection just
	// as a message is written to it. A message is never written twice.
	idleTimeout = time.Second
)

// upstream keeps the connections to the agent. An http.Transport would not do: the gate must have a
// connection in hand before it spends an envelope, and must never repeat a request.
type upstream struct {
	origin    *url.URL
	address   string
	transport *http.Transport

	mu   sync.Mutex
	idle []idleConn // oldest first
}

type idleConn struct {
	conn  *http.ClientConn
	since time.Time
}

func newUpstream(origin *url.URL) *upstream {
	var http1 http.Protocols
	http1.SetHTTP1(true)
	port := cmp.Or(origin.Port(), map[string]string{"http": "80", "https": "443"}[origin.Scheme])
	return &upstream{origin: origin, address: net.JoinHostPort(origin.Hostname(), port), transport: &http.Transport{
		Protocols: &http1, DisableCompression: true, MaxResponseHeaderBytes: headerBytes, WriteBufferSize: 16 << 10,
	}}
}

// connect returns an open connection, which the caller must put back.
func (u *upstream) connect(ctx context.Context) (*http.ClientConn, error) {
	for conn := u.newest(); conn != nil; conn = u.newest() {
		if conn.Err() == nil {
			return conn, nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return u.transport.NewClientConn(ctx, u.origin.Scheme, u.address)
}

func (u *upstream) newest() *http.ClientConn {
	u.mu.Lock()
	defer u.mu.Unlock()
	last := len(u.idle) - 1
	if last < 0 || time.Since(u.idle[last].since) > idleTimeout {
		return nil
	}
	conn := u.idle[last].conn
	u.idle = slices.Delete(u.idle, last, last+1)
	return conn
}

func (u *upstream) put(conn *http.ClientConn) {
	if conn.Available() == 0 {
		conn.Close()
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.idle = append(u.idle, idleConn{conn, time.Now()})
}

// closeIdle closes connections as they grow old, and all of them when ctx ends.
func (u *upstream) closeIdle(ctx context.Context) {
	for tick := time.Tick(idleTimeout / 2); ctx.Err() == nil; {
		select {
		case <-tick:
		case <-ctx.Done():
		}
		var old []idleConn
		u.mu.Lock()
		for len(u.idle) > 0 && (ctx.Err() != nil || time.Since(u.idle[0].since) > idleTimeout) {
			old, u.idle = append(old, u.idle[0]), u.idle[1:]
		}
		u.mu.Unlock()
		for _, idle := range old {
			idle.conn.Close()
		}
	}
}
