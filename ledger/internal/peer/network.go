// Package peer connects the nodes of a cluster: one port, mutual TLS from the cluster's CA, and an
// ALPN protocol for each kind of traffic. Peers are known by node id, never by address.
package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/replay-ledger/ledgerd/internal/pki"
)

// Protocol names a kind of connection.
type Protocol string

// The protocols. Only Join is open to a caller with no certificate.
const (
	Raft Protocol = "ledgerd-raft/1"
	RPC  Protocol = "ledgerd-rpc/1"
	Join Protocol = "ledgerd-join/1"
)

const (
	handshakeTimeout = 3 * time.Second
	// maxStrangers bounds the connections that have shown no certificate yet.
	maxStrangers = 256
)

// Dialer makes connections to the nodes of one cluster.
type Dialer struct {
	CA pki.Fingerprint
	// Certificate is this node's. It is nil on a node that is asking to join.
	Certificate *tls.Certificate
	// Connect makes the connection that TLS runs over. Nil means TCP.
	Connect func(ctx context.Context, address string) (net.Conn, error)
}

// Dial resolves address anew and connects. The node there must have the given id, if it is not "".
func (d Dialer) Dial(ctx context.Context, protocol Protocol, id, address string) (net.Conn, error) {
	config := &tls.Config{
		MinVersion: tls.VersionTLS13,
		NextProtos: []string{string(protocol)},
		// VerifyConnection checks the chain and the node id instead of a host name.
		InsecureSkipVerify:          true,
		DynamicRecordSizingDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			got, err := d.CA.PeerID(state.PeerCertificates)
			if err == nil && id != "" && got != id {
				err = fmt.Errorf("it is node %s, not node %s", got, id)
			}
			return err
		},
	}
	if d.Certificate != nil {
		config.Certificates = []tls.Certificate{*d.Certificate}
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	raw, err := d.connect(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", address, err)
	}
	conn := tls.Client(raw, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		raw.Close()
		return nil, fmt.Errorf("connecting to %s: %w", address, err)
	}
	return conn, nil
}

func (d Dialer) connect(ctx context.Context, address string) (net.Conn, error) {
	if d.Connect != nil {
		return d.Connect(ctx, address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// Handler serves one connection, which is closed when it returns. For Join, id is "".
type Handler func(conn net.Conn, id string)

// Serve accepts connections until ctx ends, and then closes the listener and every connection.
func (d Dialer) Serve(ctx context.Context, listener net.Listener, handlers map[Protocol]Handler) {
	config := &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{*d.Certificate},
		NextProtos:                  []string{string(Raft), string(RPC), string(Join)},
		ClientAuth:                  tls.RequestClientCert,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	strangers := make(chan struct{}, maxStrangers)
	for {
		raw, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) || ctx.Err() != nil {
			return
		}
		if err != nil {
			slog.Warn("accepting a peer", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		select {
		case strangers <- struct{}{}:
			go d.admit(ctx, tls.Server(raw, config), handlers, sync.OnceFunc(func() { <-strangers }))
		default:
			raw.Close()
		}
	}
}

func (d Dialer) admit(ctx context.Context, conn *tls.Conn, handlers map[Protocol]Handler, known func()) {
	defer known()
	defer context.AfterFunc(ctx, func() { conn.NetConn().Close() })()
	defer conn.Close()
	handshake, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if conn.HandshakeContext(handshake) != nil {
		return
	}
	state := conn.ConnectionState()
	protocol := Protocol(state.NegotiatedProtocol)
	handle := handlers[protocol]
	if handle == nil {
		return
	}
	if protocol == Join {
		handle(conn, "")
		return
	}
	id, err := d.CA.PeerID(state.PeerCertificates)
	if err != nil {
		slog.Warn("refused a peer", "from", conn.RemoteAddr().String(), "error", err)
		return
	}
	known()
	handle(conn, id)
}
