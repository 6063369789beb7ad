// Package raftlog is raft-boltdb with what it lacks: checksums, a check for a lost end, and a stop
// on any failed write. A node that voted or acknowledged with a log it cannot trust could make the
// cluster forget a committed entry.
package raftlog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

// The files of a Store.
const (
	LogFile = "raft.db"
	EndFile = "raft.end"
)

// ErrInUse says that another process has the log open.
var ErrInUse = errors.New("another ledgerd is using the folder")

// Store is a raft.LogStore and a raft.StableStore.
type Store struct {
	bolt *raftboltdb.BoltStore
	end  *endMark
	fail func(error)

	stableMu sync.Mutex
	stable   stable

	mu sync.Mutex
	// weights has the weight of each entry, from the one at index first.
	first   uint64
	weights []uint32
	weight  int64
}

// Create makes an empty store in dir.
func Create(dir string, fail func(error)) (_ *Store, err error) {
	s := &Store{fail: fail, stable: stable{Values: map[string][]byte{}}}
	if s.bolt, err = openBolt(dir, false); err != nil {
		return nil, err
	}
	if s.end, err = openEnd(filepath.Join(dir, EndFile), os.O_CREATE|os.O_RDWR); err != nil {
		return nil, errors.Join(err, s.bolt.Close())
	}
	if err := errors.Join(s.end.lower(0), s.saveStable()); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Open verifies the whole store and opens it. fail is told of later damage and of failed writes,
// and must stop the node.
func Open(dir string, fail func(error)) (*Store, error) {
	// Opening bolt for writing walks its pages in a goroutine where damage would be a crash, so
	// they are read here first.
	s, err := OpenReadOnly(dir)
	if err != nil {
		return nil, err
	}
	if err := s.Close(); err != nil {
		return nil, err
	}
	s.fail = fail
	if s.bolt, err = openBolt(dir, false); err != nil {
		return nil, err
	}
	if s.end, err = openEnd(filepath.Join(dir, EndFile), os.O_RDWR); err != nil {
		return nil, errors.Join(err, s.bolt.Close())
	}
	return s, s.dropReplaced()
}

// dropReplaced finishes an install that a crash cut short: a log that does not lead up to the
// snapshot has been replaced by it.
func (s *Store) dropReplaced() error {
	snapshot := s.Snapshot()
	first, last := s.bounds()
	var l raft.Log
	if first > snapshot.Index || s.read(snapshot.Index, &l) == nil && l.Term == snapshot.Term {
		return nil
	}
	return s.DeleteRange(first, last)
}

func boltOptions(readOnly bool) *bbolt.Options {
	return &bbolt.Options{
		Timeout:        time.Second,
		ReadOnly:       readOnly,
		NoFreelistSync: true,
		FreelistType:   bbolt.FreelistMapType,
		// Growing the map would wait for every reader.
		InitialMmapSize: 1 << 30,
	}
}

func openBolt(dir string, readOnly bool) (*raftboltdb.BoltStore, error) {
	bolt, err := raftboltdb.New(raftboltdb.Options{
		Path:                    filepath.Join(dir, LogFile),
		BoltOptions:             boltOptions(readOnly),
		MsgpackUseNewTimeFormat: true,
	})
	return bolt, inUse(err)
}

// Close closes the store.
func (s *Store) Close() error { return errors.Join(s.bolt.Close(), s.end.file.Close()) }

// must stops the node if a write failed. What reached the disk is then unknown, and Raft would
// only log the error and go on.
func (s *Store) must(err error) error {
	if err != nil {
		s.fail(fmt.Errorf("writing the Raft log: %w", err))
	}
	return err
}

// IsMonotonic makes Raft clear the log when it installs a snapshot. Otherwise it would keep old
// entries, which may never have been committed, and could later send them to a follower.
func (*Store) IsMonotonic() bool { return true }
