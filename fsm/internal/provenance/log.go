// Package provenance keeps the append-only log of records, its Merkle tree and its label index,
// and answers questions about them. It has no clock: it waits only on contexts.
//
// The lines and the tree are the same on every node. The index is a function of the lines, which
// each node brings up to date at its own pace; an answer that it cannot yet give says so.
package provenance

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/types/known/timestamppb"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
)

const saltBytes = 16

// Taint is what a write is told about its subject.
type Taint struct {
	// Labels are the effective labels, sorted.
	Labels                []string
	Incomplete, Ambiguous bool
	// Pending says that earlier changes are still spreading: ask Settled. Incomplete is set too.
	Pending bool
}

// Log is the record log. One goroutine calls Append, Current and Commit; any may call the rest.
type Log struct {
	db     *pebble.DB
	worker worker
	walks  walkCache

	// turn is the right to use index. The writer holds it from an entry's first Append to its
	// Commit, and the worker for one short slice. A channel is fair, which a mutex is not.
	turn  chan struct{}
	index *index

	// These belong to the writer.
	appending bool
	tail      tail
	stamps    stamps

	// mu is held from the commit of a batch until head shows it, so a reader that has seen a
	// position in the database will find it in head.
	mu      sync.Mutex
	head    head
	changed chan struct{} // closed at the next change of head; nil while nobody waits
}

// head is what has been committed.
type head struct {
	size uint64
	root [32]byte
	// spread is the size of the longest prefix whose changes have all spread.
	spread  uint64
	latest  stamp
	unfiled *unfiled
}

// Open opens the log in db, and starts to spread the changes that are queued. An empty database is
// an empty log. Errors in the background go to fail.
func Open(db *pebble.DB, fail func(error)) (*Log, error) {
	if err := migrate(db); err != nil {
		return nil, err
	}
	l := &Log{db: db, turn: make(chan struct{}, 1)}
	c := newCursor(db)
	_, size := c.head(&l.stamps)
	tree, err := audit.LoadTree(size, c)
	c.fail(err)
	l.tail.tree, l.index = tree, openIndex(db, c, tree.Size())
	unspread := l.index.unspread()
	if err := errors.Join(c.close(), l.index.failed, l.index.release()); err != nil {
		return nil, err
	}
	l.head = l.tailHead()
	l.head.spread, l.head.unfiled = min(unspread, tree.Size()), l.index.unfiled
	l.index.filter = newFilter(db, tree.Size())
	l.startWorker(fail)
	return l, nil
}

func (l *Log) tailHead() head {
	return head{size: l.tail.tree.Size(), root: l.tail.tree.Root(), latest: l.stamps.latest}
}

// Close stops the background work and drops appends that were not committed. The caller closes the
// database afterwards.
func (l *Log) Close() {
	l.worker.stop()
	l.index.filter.stop()
	_ = l.index.release() // only reads are left, and their errors have been reported
}

// Append adds r to the log, after filling in its version, position, time and salt. It returns the
// taint of r's subject, which takes in the earlier appends of the same entry.
func (l *Log) Append(r *ledgerv1.Record, stampMicros int64, seed [16]byte) (position uint64, t Taint, err error) {
	if !l.appending {
		l.turn <- struct{}{}
		l.appending = true
	}
	position = l.tail.tree.Size()
	r.Version, r.Position = audit.RecordVersion, position
	r.Time, r.Salt = timestamppb.New(time.UnixMicro(stampMicros)), salt(seed, position)
	lineBytes := l.tail.append(r)
	l.stamps.append(stampOf(stampMicros), position)
	if s := l.index.add(r, lineBytes); s != nil {
		t = s.current(l.index.progress.idle())
	}
	return position, t, l.index.failed
}

func salt(seed [16]byte, position uint64) []byte {
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(append(make([]byte, 0, 24), seed[:]...), position))
	return append(make([]byte, 0, saltBytes), sum[:saltBytes]...)
}

// current answers for the whole log. Nothing can spread to a subject that has no parents.
func (s *subject) current(allSpread bool) Taint {
	pending := !allSpread && s.parented != never
	t := s.taint(never, s.gap.open || pending)
	t.Pending = pending
	return t
}

// Current returns a subject's taint without writing a record.
func (l *Log) Current(s *ledgerv1.Subject) (Taint, error) {
	if l.appending {
		return l.index.subject(idOf(s)).current(l.index.progress.idle()), l.index.failed
	}
	h := l.committed()
	p := l.prefix(h.size)
	t := p.subject(idOf(s)).current(h.spread == h.size)
	return t, p.close()
}

// Commit adds to b all that was appended, commits it without a sync, and shows it to readers.
func (l *Log) Commit(b *pebble.Batch) error {
	if !l.appending {
		return b.Commit(pebble.NoSync)
	}
	defer func() {
		l.appending = false
		<-l.turn
	}()
	if err := errors.Join(l.tail.flush(b), l.stamps.flush(b)); err != nil {
		return err
	}
	stored := appendNumbers(nil, storeVersion, l.tail.tree.Size(), l.stamps.latest, l.stamps.highest)
	if err := b.Set([]byte{prefixHead}, stored, nil); err != nil {
		return err
	}
	return l.publish(b, l.tailHead())
}

// publish commits b with the index's changes, and makes h the head. The caller has the turn.
func (l *Log) publish(b *pebble.Batch, h head) error {
	h.spread = min(l.index.unspread(), h.size)
	if err := l.index.flush(b, h.size); err != nil {
		return err
	}
	h.unfiled = l.index.unfiled
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := b.Commit(pebble.NoSync); err != nil {
		return err
	}
	l.index.filter.maintain()
	l.head = h
	if h.spread < h.size {
		l.worker.nudge()
	}
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
	return nil
}

func (l *Log) committed() head {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.head
}

// Head returns the size and root of the committed log.
func (l *Log) Head() (size uint64, root [32]byte) {
	h := l.committed()
	return h.size, h.root
}

// await returns when reached holds, ctx ends or the log is closed. It does not use the database.
func (l *Log) await(ctx context.Context, reached func(*head) bool) {
	for {
		l.mu.Lock()
		if reached(&l.head) {
			l.mu.Unlock()
			return
		}
		if l.changed == nil {
			l.changed = make(chan struct{})
		}
		changed := l.changed
		l.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return
		case <-l.worker.stopping.Done():
			return
		}
	}
}

// AwaitSpread waits until the changes of the first size records have spread, ctx ends or the log is
// closed. It may be called after Close.
func (l *Log) AwaitSpread(ctx context.Context, size uint64) {
	l.await(ctx, func(h *head) bool { return h.spread >= size })
}

// AwaitGrowth waits likewise until the log has more than size records.
func (l *Log) AwaitGrowth(ctx context.Context, size uint64) {
	l.await(ctx, func(h *head) bool { return h.size > size })
}

// Settled waits until ctx ends for changes to spread, and then returns a subject's taint, marked
// incomplete if they have not. It covers the log through position and all that was committed before
// the call: the position of a replayed message is an old one, and a flag may have come since.
func (l *Log) Settled(ctx context.Context, s *ledgerv1.Subject, position uint64) (Taint, error) {
	size, _ := l.Head()
	size = max(size, position+1)
	l.AwaitSpread(ctx, size)
	p := l.prefix(size)
	t := p.taint(p.subject(idOf(s)))
	return t, p.close()
}
