package server

import (
	"net/http"
	"net/http/pprof"

	"github.com/replay-ledger/ledgerd/fsm"
)

// profiles serves Go's profiles to an admin. The command line is left out: it may hold an invite.
func (s *Server) profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return s.only(fsm.RoleAdmin, mux)
}
