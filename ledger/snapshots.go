package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/pebbledb"
	"github.com/replay-ledger/ledgerd/ledger/internal/raftlog"
)

const (
	snapshotEvery = time.Minute
	// minTrailingEntries is far above the entries in flight. Otherwise a follower can be sent
	// snapshots for ever (hashicorp/raft issue 697).
	minTrailingEntries = 32
	// While a snapshot is being sent, and for transferGrace after, the log may grow to
	// transferFactor times its usual size, so that the follower can go on from the snapshot.
	transferGrace  = 30 * time.Second
	transferFactor = 32
	// installedID names the snapshot that was just received. Raft opens it for a Restore that has
	// nothing left to do.
	installedID = "installed"
)

// snapshots is the raft.SnapshotStore. A snapshot is only a note that the state is durable through
// an index. A copy of the state is made when a follower needs one, and may be ahead of that index,
// which is safe because applying skips what the state has.
type snapshots struct {
	node    *Node
	sending atomic.Int32
	sent    atomic.Pointer[time.Time]
}

func metaOf(s raftlog.Snapshot) *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: strconv.FormatUint(s.Index, 10), Index: s.Index, Term: s.Term,
		Configuration: s.Configuration, ConfigurationIndex: s.ConfigurationIndex,
	}
}

func (s *snapshots) List() ([]*raft.SnapshotMeta, error) {
	if latest := s.node.log.Snapshot(); latest.Index != 0 {
		return []*raft.SnapshotMeta{metaOf(latest)}, nil
	}
	return nil, nil
}

func (s *snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta := metaOf(s.node.log.Snapshot())
	if id == installedID {
		return meta, io.NopCloser(bytes.NewReader(nil)), nil
	}
	s.sending.Add(1)
	archive, err := s.node.machine.Export(s.node.ctx)
	if err != nil {
		s.sending.Add(-1)
		return nil, nil, err
	}
	meta.Size = archive.Size
	return meta, transfer{archive, s}, nil
}

type transfer struct {
	*fsm.Archive
	snapshots *snapshots
}

func (t transfer) Close() error {
	t.snapshots.sent.Store(new(time.Now()))
	t.snapshots.sending.Add(-1)
	return t.Archive.Close()
}

func (s *snapshots) Create(_ raft.SnapshotVersion, index, term uint64, c raft.Configuration, cIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	return &sink{node: s.node, snapshot: raftlog.Snapshot{Index: index, Term: term, Configuration: c, ConfigurationIndex: cIndex}}, nil
}

// sink records one snapshot. A local one writes no bytes. One from the leader streams an archive
// into a staging folder.
type sink struct {
	node     *Node
	snapshot raftlog.Snapshot

	pipe   *io.PipeWriter
	done   chan struct{}
	staged *fsm.Staged
	err    error
}

func (*sink) ID() string { return installedID }

func (s *sink) Write(p []byte) (int, error) {
	if s.pipe == nil {
		r, w := io.Pipe()
		s.pipe, s.done = w, make(chan struct{})
		s.node.transport.stream.Receiving.Store(true)
		go func() {
			defer close(s.done)
			s.staged, s.err = fsm.Stage(s.node.stateOptions(), r)
			r.CloseWithError(s.err)
		}()
	}
	return s.pipe.Write(p)
}

func (s *sink) finish(cause error) {
	s.node.transport.stream.Receiving.Store(false)
	s.pipe.CloseWithError(cause)
	<-s.done
}

func (s *sink) Cancel() error {
	if s.pipe != nil {
		if s.finish(errors.New("the transfer was cancelled")); s.err == nil {
			return s.staged.Discard()
		}
	}
	return nil
}

// Close installs the state first and records the snapshot second. A crash between the two leaves
// the state ahead of the log, with committed entries only.
func (s *sink) Close() error {
	if s.pipe != nil {
		if s.finish(nil); errors.Is(s.err, fsm.ErrNewer) {
			s.node.halt(s.err)
		}
		if s.err != nil {
			return s.err
		}
		s.snapshot.Applied = s.staged.Applied
		if err := s.node.machine.Install(s.staged); err != nil {
			s.node.halt(fmt.Errorf("installing a snapshot: %w", err))
		}
		if err := s.node.machine.Sync(); err != nil {
			return err
		}
		slog.Info("installed a snapshot", "node", s.node.ID(), "applied", s.staged.Applied)
	}
	if s.snapshot.Applied == 0 {
		return errors.New("the snapshot is empty")
	}
	return s.node.log.SetSnapshot(s.snapshot)
}

// trimLog keeps the Raft log near its size in bytes. Raft itself counts entries, and packed
// entries differ in size ten-thousandfold.
//
// A change of members or tokens gets a snapshot at once, since a node that restarts uses those that
// are durable until it has found a leader.
func (n *Node) trimLog() {
	last, durable := time.Now(), n.machine.Admin()
	slack := int64(pebbledb.Staggered(uint64(n.cfg.RetainLogBytes / 4)))
	for n.sleep(100*time.Millisecond, nil) {
		retain := n.cfg.RetainLogBytes
		if sent := n.snapshots.sent.Load(); n.snapshots.sending.Load() > 0 || sent != nil && time.Since(*sent) < transferGrace {
			retain = min(retain, math.MaxInt64/2/transferFactor) * transferFactor
		}
		admin := n.machine.Admin()
		if n.log.Bytes() < retain+slack && time.Since(last) < snapshotEvery && admin == durable {
			continue
		}
		// After a restart the state is ahead of what Raft knows to be committed.
		if latest := n.log.Snapshot(); n.machine.Applied().Index <= latest.Applied || n.raft.AppliedIndex() <= latest.Index {
			continue
		}
		last = time.Now()
		config := n.raft.ReloadableConfig()
		config.TrailingLogs = max(minTrailingEntries, n.log.Trailing(retain))
		err := n.raft.ReloadConfig(config)
		if err == nil {
			err = n.raft.Snapshot().Error()
		}
		if err == nil {
			durable = admin
		} else if n.ctx.Err() == nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
			slog.Warn("taking a snapshot", "error", err)
		}
	}
}
