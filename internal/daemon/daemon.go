// Package daemon puts a node and its API on the network. It is what "ledgerd serve" runs, and what
// tests run with another clock or file system.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/replay-ledger/ledgerd/internal/server"
	"github.com/replay-ledger/ledgerd/ledger"
)

const (
	headerTimeout = 10 * time.Second
	// requestTimeout bounds the reading of a request, not its answer.
	requestTimeout = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	drainTimeout   = 2 * time.Second
	maxHeaderBytes = 16 << 10
	maxConnections = 8192
)

// Config describes a daemon.
type Config struct {
	// Node configures the node. Its addresses are filled in here, and so is its Listener if nil.
	Node ledger.Config
	// Listen and Raft are the hosts and ports of the API and of peers. Port 0 picks a free one.
	Listen, Raft string
	// AdvertiseAPI and AdvertiseRaft are where others reach them, if that is somewhere else.
	AdvertiseAPI, AdvertiseRaft string
	// Join is an invite. It is used only if the folder is empty.
	Join string
	// TLSCert and TLSKey are files that replace the certificate from the cluster's own CA.
	TLSCert, TLSKey string
}

// Daemon is a node that is serving.
type Daemon struct {
	Node *ledger.Node
	// URL is the advertised address of the API.
	URL string

	http *http.Server
}

// Start listens, joins if need be, and starts the node.
func Start(ctx context.Context, cfg Config) (_ *Daemon, err error) {
	operatorCert, err := loadOperatorCertificate(cfg.TLSCert, cfg.TLSKey)
	if err != nil {
		return nil, err
	}
	api, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	defer closeIfFailed(api, &err)
	if cfg.Node.Listener == nil {
		if cfg.Node.Listener, err = net.Listen("tcp", cfg.Raft); err != nil {
			return nil, fmt.Errorf("--raft: %w", err)
		}
	}
	defer closeIfFailed(cfg.Node.Listener, &err)

	apiAddress, err := advertised("--advertise-api", cfg.AdvertiseAPI, cfg.Listen, api.Addr())
	if err != nil {
		return nil, err
	}
	if cfg.Node.RaftAddress, err = advertised("--advertise-raft", cfg.AdvertiseRaft, cfg.Raft, cfg.Node.Listener.Addr()); err != nil {
		return nil, err
	}
	secure := operatorCert != nil || !ledger.IsLoopback(api.Addr().String())
	if cfg.Node.APIAddress = "http://" + apiAddress; secure {
		cfg.Node.APIAddress = "https://" + apiAddress
	}
	if cfg.Join != "" {
		if err := ledger.Join(ctx, cfg.Node, cfg.Join); err != nil {
			return nil, err
		}
	}
	node, err := ledger.Start(cfg.Node)
	if err != nil {
		return nil, err
	}
	d := &Daemon{Node: node, URL: cfg.Node.APIAddress, http: newHTTPServer(server.New(node))}
	if secure {
		d.http.TLSConfig = tlsConfig(operatorCert, node, apiAddress, cfg.Node.Clock)
	}
	go d.serve(api, cfg.Node.Halt)
	slog.Info("serving", "node", node.ID(), "api", d.URL, "raft", cfg.Node.RaftAddress)
	return d, nil
}

func closeIfFailed(l net.Listener, err *error) {
	if *err != nil {
		l.Close()
	}
}

func newHTTPServer(handler http.Handler) *http.Server {
	s := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnState:         limitConnections(),
		Protocols:         new(http.Protocols),
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	s.Protocols.SetHTTP1(true)
	s.Protocols.SetHTTP2(true)
	s.Protocols.SetUnencryptedHTTP2(true) // gRPC on loopback
	return s
}

// limitConnections closes at once a connection that is one too many.
func limitConnections() func(net.Conn, http.ConnState) {
	var open atomic.Int64
	return func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			if open.Add(1) > maxConnections {
				conn.Close()
			}
		case http.StateClosed, http.StateHijacked:
			open.Add(-1)
		}
	}
}

func (d *Daemon) serve(api net.Listener, halt func(error)) {
	var err error
	if d.http.TLSConfig != nil {
		err = d.http.ServeTLS(api, "", "")
	} else {
		err = d.http.Serve(api)
	}
	if !errors.Is(err, http.ErrServerClosed) {
		halt(fmt.Errorf("serving the API: %w", err))
	}
}

// Stop hands over leadership, lets the calls in hand finish, and closes the node.
func (d *Daemon) Stop() error {
	d.Node.HandOver()
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if d.http.Shutdown(ctx) != nil {
		d.http.Close()
	}
	return d.Node.Close()
}
