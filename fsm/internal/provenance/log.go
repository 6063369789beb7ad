// Package provenance keeps the append-only log of records, its Merkle tree and its label index.
package provenance

import (
	"context"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

// Taint is what a write is told about its subject.
type Taint struct {
	Labels                []string
	Incomplete, Ambiguous bool
	// Pending says that earlier changes are still spreading: ask Settled.
	Pending bool
}

// Log is the record log.
type Log struct{ size uint64 }

// Open opens the log in db.
func Open(db *pebble.DB, fail func(error)) (*Log, error) { return &Log{}, nil }

// Close stops the worker.
func (l *Log) Close() {}

var errUnwritten = errors.New("provenance: record storage is not written yet")

// Append adds a record.
func (l *Log) Append(r *ledgerv1.Record, stampMicros int64, seed [16]byte) (position uint64, t Taint, err error) {
	return 0, Taint{}, errUnwritten
}

// Current returns a subject's taint.
func (l *Log) Current(s *ledgerv1.Subject) (Taint, error) { return Taint{}, errUnwritten }

// Commit commits b.
func (l *Log) Commit(b *pebble.Batch) error { return b.Commit(pebble.NoSync) }

// Head returns the committed size and root.
func (l *Log) Head() (size uint64, root [32]byte) { return l.size, root }

// Settled returns a subject's taint as of position.
func (l *Log) Settled(ctx context.Context, s *ledgerv1.Subject, position uint64) (Taint, error) {
	return Taint{}, errUnwritten
}

// Check verifies the stored log.
func Check(db *pebble.DB) error { return errUnwritten }
