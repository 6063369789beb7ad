// Package store opens the Pebble database that holds a node's state, and divides its key space.
// It knows nothing of what the values mean.
//
// The database has no WAL, so a crash or Close loses what has not been flushed, and a checkpoint
// leaves it out. The applied index travels in the same batch as the data, so what remains is a prefix
// that the Raft log extends.
package store

import (
	"bytes"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/replay-ledger/ledgerd/internal/pebbledb"
)

// The first byte of every key says who owns it.
const (
	// PrefixMachine holds the applied index, policy, tokens and members.
	PrefixMachine byte = 'a'
	// PrefixReplay holds the replay set.
	PrefixReplay byte = 'k'
	// PrefixLines and PrefixHashes hold the record log and its tree. They only ever grow at the end.
	PrefixLines  byte = 'l'
	PrefixHashes byte = 'm'
	// PrefixIndex is the first of the bytes, up to 'z', that hold the log's head and indexes.
	PrefixIndex byte = 'n'
)

// The second byte of a key of the replay set. New blocks mostly sort after the old ones.
const (
	ReplayBlocks    byte = 'b'
	ReplaySummaries byte = 's'
)

const (
	// Pebble charges its memtables to the cache: without room for them it would hold no blocks.
	cacheBytes    = memTables*memTableBytes + 96<<20
	memTables     = 4
	memTableBytes = 32 << 20
	tableBytes    = 32 << 20
)

// ErrNewer marks data that a later release wrote.
var ErrNewer = errors.New("run a newer ledgerd")

// Options says how to open a database.
type Options = pebbledb.Options

// Open opens the database in dir.
func Open(dir string, o Options) (*pebble.DB, error) {
	opts := o.Pebble()
	opts.CacheSize, opts.MemTableSize, opts.L0StopWritesThreshold = cacheBytes, pebbledb.Staggered(memTableBytes), 48
	// Writes go on while a slow disk finishes a flush.
	opts.MemTableStopWritesThreshold = memTables
	opts.DisableWAL = true
	// Subjects are scattered, so a compaction rewrites all of them in the next level. This has it wait
	// for ten flushes instead of two.
	opts.L0CompactionThreshold = 20
	// Tables of lines overlap nothing, so they leave L0 only along with a neighbour, and only if all of it
	// comes to under 25 tables' worth. Otherwise they pile up to the file threshold, where Pebble compacts
	// the subjects again after every flush. So what that threshold lets in must fit in one compaction.
	opts.L0CompactionFileThreshold = 80
	for level := range opts.TargetFileSizes {
		opts.TargetFileSizes[level] = tableBytes
	}
	// Without this an idle node would keep the disk space of expired keys.
	opts.FlushDelayDeleteRange = time.Minute
	// Lines that were committed one at a time compress only against their neighbours in a block.
	opts.Levels[0].BlockSize = 8 << 10
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	opts.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	opts.Experimental.SpanPolicyFunc = splitAtGrowingEnds
	return pebble.Open(dir, opts)
}

// splitAtGrowingEnds gives replay blocks, lines and hashes tables of their own. A new one then overlaps no other,
// and moves down the levels without being rewritten along with counters and the indexes' scattered keys.
func splitAtGrowingEnds(start []byte) (_ pebble.SpanPolicy, end []byte, _ error) {
	for _, prefix := range [][]byte{{PrefixReplay}, {PrefixReplay, ReplaySummaries}, {PrefixLines}, {PrefixHashes}, {PrefixIndex}} {
		if bytes.Compare(start, prefix) < 0 {
			return pebble.SpanPolicy{}, prefix, nil
		}
	}
	return pebble.SpanPolicy{}, nil, nil
}

// Get returns a copy of key's value, or nil if there is none.
func Get(db pebble.Reader, key []byte) ([]byte, error) {
	value, closer, err := db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer closer.Close()
	return append([]byte{}, value...), nil
}
