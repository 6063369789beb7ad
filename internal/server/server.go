// Package server is a node's HTTP face: the Connect API, tokens, limits, health and metrics. It
// checks requests and verifies envelopes; what is spent or recorded is decided in package fsm.
package server

import (
	"fmt"
	"net/http"
	"runtime"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"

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
	options := connect.WithHandlerOptions(
		connect.WithCodec(boundedProto{}),
		connect.WithCodec(strictJSON{"json"}),
		connect.WithCodec(strictJSON{"json; charset=utf-8"}),
		// A compressed body's cost is not known until it has been paid.
		connect.WithCompression("gzip", nil, nil),
		connect.WithReadMaxBytes(authorizeBodyBytes),
		connect.WithInterceptors(errorCodes{}, connect.UnaryInterceptorFunc(checkLists)),
	)
	mux := http.NewServeMux()
	guarded := func(path string, h http.Handler) { mux.Handle(path, s.guard(h, limit.BatchBytes)) }

	path, ledgerService := ledgerv1connect.NewLedgerServiceHandler(s, options)
	guarded(path, ledgerService)
	mux.Handle(ledgerv1connect.LedgerServiceAuthorizeProcedure, s.guard(ledgerService, authorizeBodyBytes))
	guarded(ledgerv1connect.NewAdminServiceHandler(s, options))
	reflector := grpcreflect.NewStaticReflector(ledgerv1connect.LedgerServiceName, ledgerv1connect.AdminServiceName)
	guarded(grpcreflect.NewHandlerV1(reflector, options))
	guarded(grpcreflect.NewHandlerV1Alpha(reflector, options))
	guarded("GET /metrics", s.metrics.handler())
	guarded("GET /debug/pprof/", s.profiles())

	mux.Handle(grpchealth.NewHandler(health{node}, options, connect.WithReadMaxBytes(limit.NameBytes)))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.serveReady)
	console.Mount(mux)
	return mux
}
