// Package server is a node's HTTP face: the Connect API, tokens, limits, health and metrics. It
// checks requests and verifies envelopes; what is spent or recorded is decided in package fsm.
package server

import (
	"fmt"
	"net/http"
	"runtime"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/connect/v2/connectproto"
	"connectrpc.com/grpcreflect/v2"

	"github.com/replay-ledger/ledgerd/api/ledger/v1/ledgerv1connect"
	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/console"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/ledger"
)

// authorizeBodyBytes admits the largest message however its JSON string is escaped.
const authorizeBodyBytes = 6*limit.MessageBytes + 1<<20

// Server implements the LedgerService and the AdminService on one node.
type Server struct {
	node    *ledger.Node
	machine *fsm.Machine
	// cores has a place for each envelope check that may run at once. The rest wait here and not
	// in Go's scheduler, where they would delay Raft's heartbeats.
	cores     chan struct{}
	admission admission
	metrics   *metrics
}

// New returns the handler of all that a node serves to clients.
func New(node *ledger.Node) http.Handler {
	s := &Server{node: node, machine: node.Machine(), cores: make(chan struct{}, runtime.GOMAXPROCS(0))}
	s.metrics = newMetrics(s)
	services := connect.NewServer(errorCodes)
	ledgerv1connect.RegisterLedgerServiceHandler(services, s)
	ledgerv1connect.RegisterAdminServiceHandler(services, s)
	grpcreflect.Register(services)

	mux := http.NewServeMux()
	guarded := guardedMux{s, mux}
	connecthttp.Mount(guarded, services,
		connecthttp.WithCodecs(boundedProto{connectproto.NewBinaryCodec()}, newStrictJSON()),
		// A compressed body's cost is not known until it has been paid.
		connecthttp.WithCompressors(),
		connecthttp.WithReadMaxBytes(authorizeBodyBytes),
	)
	guarded.Handle("GET /metrics", s.metrics.handler())
	guarded.Handle("GET /debug/pprof/", s.profiles())

	mux.Handle(grpcHealth(node))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.serveReady)
	console.Mount(mux)
	return mux
}

// guardedMux puts the guard in front of each handler, with the size of body that its path may have.
type guardedMux struct {
	server *Server
	mux    *http.ServeMux
}

func (g guardedMux) Handle(path string, handler http.Handler) {
	bodyLimit := limit.BatchBytes
	if path == ledgerv1connect.LedgerServiceAuthorizeProcedure {
		bodyLimit = authorizeBodyBytes
	}
	g.mux.Handle(path, g.server.guard(handler, bodyLimit))
}
