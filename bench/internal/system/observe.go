package system

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

func (l *Ledger) get(ctx context.Context, n *localcluster.Node, path string) ([]byte, error) {
	h := NewHTTP(l.AdminToken)
	defer h.Close()
	return h.Do(ctx, http.MethodGet, n.URL()+path, nil)
}

// Usage is what one node holds, from its /metrics.
type Usage struct {
	HeapBytes, ResidentBytes, LiveKeys, Records, RaftLogBytes, FreeDiskBytes, Term float64
}

// Usage reads a node's metrics. Its heap includes garbage.
func (l *Ledger) Usage(ctx context.Context, n *localcluster.Node) (u Usage, err error) {
	text, err := l.get(ctx, n, "/metrics")
	if err != nil {
		return u, err
	}
	wanted := map[string]*float64{
		"go_memstats_heap_alloc_bytes": &u.HeapBytes, "process_resident_memory_bytes": &u.ResidentBytes,
		"ledgerd_live_keys": &u.LiveKeys, "ledgerd_records": &u.Records, "ledgerd_raft_log_bytes": &u.RaftLogBytes,
		"ledgerd_disk_free_bytes": &u.FreeDiskBytes, "ledgerd_raft_term": &u.Term,
	}
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		if sum := wanted[string(line[:max(bytes.IndexAny(line, "{ "), 0)])]; sum != nil {
			value, err := strconv.ParseFloat(string(line[bytes.LastIndexByte(line, ' ')+1:]), 64)
			if err != nil {
				return u, err
			}
			*sum += value
		}
	}
	return u, nil
}

// LiveUsage is Usage just after a garbage collection.
func (l *Ledger) LiveUsage(ctx context.Context, n *localcluster.Node) (Usage, error) {
	if _, err := l.get(ctx, n, "/debug/pprof/heap?gc=1"); err != nil {
		return Usage{}, err
	}
	return l.Usage(ctx, n)
}

// DiskBytes is the size of the files under a folder.
func DiskBytes(dir string) (total float64, err error) {
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil && info.Mode().IsRegular() {
			total += float64(info.Size())
		}
		if errors.Is(err, fs.ErrNotExist) { // a running node deletes files at any time
			return nil
		}
		return err
	})
	return total, err
}

// Profile calls run, which should last about d, and saves the CPU profiles of the leader, a follower
// and this process, in files whose paths begin with prefix.
func (l *Ledger) Profile(ctx context.Context, prefix string, d time.Duration, run func() error) error {
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return err
	}
	nodes := map[string]*localcluster.Node{"leader": l.First}
	if follower := l.Follower(); follower != nil {
		nodes["follower"] = follower
	}
	var own bytes.Buffer
	if err := pprof.StartCPUProfile(&own); err != nil {
		return err
	}
	var group errgroup.Group
	for role, n := range nodes {
		group.Go(func() error {
			profile, err := l.get(ctx, n, fmt.Sprint("/debug/pprof/profile?seconds=", max(int(d.Seconds()), 1)))
			if err != nil {
				return err
			}
			return os.WriteFile(prefix+"-"+role+".pprof", profile, 0o644)
		})
	}
	err := run()
	pprof.StopCPUProfile()
	return errors.Join(err, group.Wait(), os.WriteFile(prefix+"-generator.pprof", own.Bytes(), 0o644))
}
