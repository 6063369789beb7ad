package gate

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"
)

const countsEvery = time.Minute

// Serve answers on a listener until ctx ends, and then gives the calls in flight time to finish.
func (g *Gate) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: g, ReadHeaderTimeout: headerTimeout, IdleTimeout: 2 * senderTimeout, MaxHeaderBytes: headerBytes,
		ErrorLog: slog.NewLogLogger(g.log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	var logged map[string]uint64
	defer func() { g.logCounts(logged) }()
	for tick := time.Tick(countsEvery); ; {
		select {
		case err := <-failed:
			return err
		case <-tick:
			logged = g.logCounts(logged)
		case <-ctx.Done():
			grace, cancel := context.WithTimeout(context.Background(), drainTimeout)
			defer cancel()
			if server.Shutdown(grace) != nil {
				g.log.Warn("stopping with calls in flight", "calls", g.calls.Load())
			}
			return server.Close()
		}
	}
}

func (g *Gate) logCounts(last map[string]uint64) map[string]uint64 {
	counts := g.Counts()
	if !maps.Equal(counts, last) {
		var pairs []any
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			pairs = append(pairs, name, counts[name])
		}
		g.log.Info("counts since the start", pairs...)
	}
	return counts
}
