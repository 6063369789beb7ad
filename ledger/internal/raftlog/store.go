// Package raftlog is Raft's durable storage. Entries are in Pebble, where an append costs one fsync,
// and the term and vote are in raft-boltdb. It adds what they lack: a check for a lost end, and a
// stop on any failed write. A node that voted or acknowledged with a log it cannot trust could make
// the cluster forget a committed entry.
package raftlog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/replay-ledger/ledgerd/internal/pebbledb"
)

// The files of a Store.
const (
	LogDir   = "log"
	EndFile  = "log.end"
	VoteFile = "vote.db"
)

const (
	memTableBytes = 8 << 20
	memTables     = 4
	// Pebble charges its memtables to the cache.
	cacheBytes = memTables*memTableBytes + 4<<20
)

// ErrInUse says that another process has the log open.
var ErrInUse = errors.New("another ledgerd is using the folder")

// Store is a raft.LogStore and a raft.StableStore.
type Store struct {
	db   *pebble.DB
	bolt *raftboltdb.BoltStore
	end  *endMark
	fail func(error)

	outline outline
	// cutMu orders the deletes, which Raft makes from two goroutines.
	cutMu sync.Mutex

	// unsynced holds the appends that nobody has yet waited for, oldest first.
	syncMu   sync.Mutex
	unsynced []appended

	stableMu sync.Mutex
	stable   stable
}

// Create makes an empty store in dir, and opens it.
func Create(dir string) (*Store, error) {
	s := &Store{fail: func(error) {}, stable: stable{Values: map[string][]byte{}}}
	err := s.open(dir, pebbledb.Options{Create: true, Fail: func(err error) { panic(err) }})
	if err == nil {
		err = errors.Join(s.end.lower(position{}), s.saveStable())
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Open verifies the whole store and opens it. fail is told of later damage and of failed writes,
// and must stop the node. A nil fs is the real file system.
func Open(dir string, fs vfs.FS, fail func(error)) (*Store, error) {
	// Opened for writing, bolt would crash on damage, and Pebble would delete the files that a
	// damaged manifest leaves out.
	s, err := OpenReadOnly(dir)
	if err != nil {
		return nil, err
	}
	if err := s.Close(); err != nil {
		return nil, err
	}
	s.fail = fail
	if err = s.open(dir, pebbledb.Options{FS: fs, Fail: fail}); err == nil {
		err = s.dropReplaced()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// open takes bolt's lock first.
func (s *Store) open(dir string, o pebbledb.Options) (err error) {
	if s.bolt, err = openBolt(dir, false); err != nil {
		return err
	}
	if s.end, err = openEnd(dir, os.O_CREATE|os.O_RDWR); err != nil {
		return err
	}
	s.db, err = openPebble(dir, o)
	return err
}

// Keys only rise and old entries are excised, so tables never overlap and are never compacted.
func openPebble(dir string, o pebbledb.Options) (*pebble.DB, error) {
	opts := o.Pebble()
	opts.CacheSize, opts.MemTableSize, opts.MemTableStopWritesThreshold = cacheBytes, pebbledb.Staggered(memTableBytes), memTables
	opts.DisableTableStats = true
	opts.Levels[0].BlockSize, opts.TargetFileSizes[0] = 32<<10, 2*memTableBytes
	opts.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	return pebble.Open(filepath.Join(dir, LogDir), opts)
}

// dropReplaced finishes an install that a crash cut short: a log that does not lead up to the
// snapshot has been replaced by it.
func (s *Store) dropReplaced() error {
	snapshot := s.Snapshot()
	first, last := s.outline.bounds()
	if first > snapshot.Index || s.outline.has(position{snapshot.Index, snapshot.Term}) {
		return nil
	}
	return s.DeleteRange(first, last)
}

// Close closes the store. Nothing else may be using it.
func (s *Store) Close() (err error) {
	if s.db != nil {
		err = errors.Join(s.syncAll(), s.db.Close())
	}
	if s.end != nil {
		err = errors.Join(err, s.end.file.Close())
	}
	if s.bolt != nil {
		err = errors.Join(err, s.bolt.Close())
	}
	s.db, s.end, s.bolt = nil, nil, nil
	return err
}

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
