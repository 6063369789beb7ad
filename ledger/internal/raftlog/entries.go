package raftlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"
)

// GetLog implements raft.LogStore.
func (s *Store) GetLog(index uint64, l *raft.Log) error {
	stored, closer, err := s.db.Get(keyOf(index))
	if errors.Is(err, pebble.ErrNotFound) {
		// A follower checks the term of the entry before those that it is sent. If that is the one at
		// which it installed a snapshot, Raft would look for it here, refuse, and be sent the snapshot
		// again. A leader never sends this stand-in, since it lacks the entry before it.
		if snapshot := s.Snapshot(); index == snapshot.Index {
			*l = raft.Log{Index: index, Term: snapshot.Term, Type: raft.LogNoop}
			return nil
		}
		return raft.ErrLogNotFound
	}
	if err == nil {
		defer closer.Close()
		*l, _, err = decode(index, bytes.Clone(stored))
	}
	if err != nil {
		s.fail(err)
	}
	return err
}

// StoreLog implements raft.LogStore.
func (s *Store) StoreLog(l *raft.Log) error { return s.StoreLogs([]*raft.Log{l}) }

// StoreLogs implements raft.LogStore. It returns once the entries are fsynced.
func (s *Store) StoreLogs(logs []*raft.Log) error {
	if err := s.Append(logs); err != nil {
		return err
	}
	return s.syncAll()
}

// appended is a write whose fsync has been started.
type appended struct {
	batch *pebble.Batch
	first uint64
	last  position
}

// Append adds entries and starts their fsync, without waiting for it. They count for nothing until
// AwaitSynced has returned. Every other write waits for them first.
func (s *Store) Append(logs []*raft.Log) error {
	_, last := s.outline.bounds()
	if last != 0 && logs[0].Index != last+1 {
		return fmt.Errorf("entry %d does not follow entry %d", logs[0].Index, last)
	}
	write := appended{batch: s.db.NewBatch(), first: logs[0].Index, last: s.outline.at(last)}
	for _, l := range logs {
		key := keyOf(l.Index)
		op := write.batch.SetDeferred(len(key), encodedBytes(l))
		copy(op.Key, key)
		encode(op.Value, l, write.last.term)
		if err := op.Finish(); err != nil {
			return err
		}
		write.last = position{l.Index, l.Term}
	}
	if err := s.must(s.db.ApplyNoSyncWait(write.batch, pebble.Sync)); err != nil {
		return err
	}
	for _, l := range logs {
		s.outline.add(l)
	}
	s.syncMu.Lock()
	defer s.syncMu.Unlock()
	s.unsynced = append(s.unsynced, write)
	return nil
}

// AwaitSynced returns once the entries that have been appended through an index are fsynced.
func (s *Store) AwaitSynced(index uint64) error {
	s.syncMu.Lock()
	defer s.syncMu.Unlock()
	for len(s.unsynced) > 0 && s.unsynced[0].first <= index {
		write := s.unsynced[0]
		if err := s.must(write.batch.SyncWait()); err != nil {
			return err
		}
		s.unsynced = s.unsynced[1:]
		if err := s.must(errors.Join(write.batch.Close(), s.end.raise(write.last))); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) syncAll() error { return s.AwaitSynced(math.MaxUint64) }

// DeleteRange implements raft.LogStore. Raft deletes from the start, through the end, or both.
func (s *Store) DeleteRange(from, through uint64) error {
	s.cutMu.Lock()
	defer s.cutMu.Unlock()
	first, last := s.outline.bounds()
	if from, through = max(from, first), min(through, last); last == 0 || from > through {
		return nil
	}
	if err := s.syncAll(); err != nil {
		return err
	}
	s.outline.cut(from, through)
	if through < last {
		return s.must(s.db.Excise(context.Background(), pebble.KeyRange{Start: keyOf(0), End: keyOf(through + 1)}))
	}
	if err := s.must(s.end.lower(s.outline.at(from - 1))); err != nil {
		return err
	}
	return s.must(s.db.DeleteRange(keyOf(from), keyOf(through+1), pebble.Sync))
}
