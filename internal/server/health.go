package server

import (
	"context"
	"fmt"
	"net/http"

	connectv1 "connectrpc.com/connect"
	"connectrpc.com/grpchealth"

	"github.com/replay-ledger/ledgerd/api/ledger/v1/ledgerv1connect"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/ledger"
)

// hintLeader lets clients skip a hop. It is only a hint: any node answers any call.
func (s *Server) hintLeader(w http.ResponseWriter) {
	if s.node.IsLeader() {
		w.Header()["Ledger-Leader"] = []string{"true"}
	}
}

func (s *Server) serveReady(w http.ResponseWriter, _ *http.Request) {
	if err := s.node.Ready(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	s.hintLeader(w)
	fmt.Fprintln(w, "ok")
}

// grpcHealth is /readyz for gRPC. It is the one handler on Connect's first version, which
// grpchealth 1.5 is built on.
func grpcHealth(node *ledger.Node) (path string, handler http.Handler) {
	return grpchealth.NewHandler(health{node}, connectv1.WithCompression("gzip", nil, nil), connectv1.WithReadMaxBytes(limit.NameBytes))
}

type health struct{ node *ledger.Node }

func (h health) Check(_ context.Context, req *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	switch req.Service {
	case "", ledgerv1connect.LedgerServiceName, ledgerv1connect.AdminServiceName:
	default:
		return nil, connectv1.NewError(connectv1.CodeNotFound, fmt.Errorf("there is no service %q", req.Service))
	}
	if h.node.Ready() == nil {
		return &grpchealth.CheckResponse{Status: grpchealth.StatusServing}, nil
	}
	return &grpchealth.CheckResponse{Status: grpchealth.StatusNotServing}, nil
}
