package provenance

import (
	"context"
	"encoding/binary"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// A filter is built with a word for every two subjects or fewer, and replaced when it has
// fullPerWord. At maxFilterWords (64 MiB) it stays, and lets more lookups through as it fills.
const (
	minFilterWords = 1 << 10
	maxFilterWords = 1 << 23
	fullPerWord    = 6
)

// filter is a Bloom filter in memory over the stored subjects. Most records are about a new one, and
// asking Pebble about it would cost as much as all the rest of an Append.
//
// Its methods need the turn. Only the scan that fills it runs without.
type filter struct {
	db *pebble.DB
	// current has every stored subject, or is nil. next has those that were stored since its scan
	// began, and the rest once it is ready.
	current, next *bloom

	stopping context.Context
	cancel   context.CancelFunc
	scans    sync.WaitGroup
}

type bloom struct {
	words []atomic.Uint64
	count atomic.Uint64
	ready atomic.Bool
}

// locate picks one word, so that a lookup is one cache miss, and four bits of it. An id is a hash already.
func (b *bloom) locate(id subjectID) (word *atomic.Uint64, mask uint64) {
	word = &b.words[binary.BigEndian.Uint32(id[:])>>bits.LeadingZeros32(uint32(len(b.words)-1))]
	return word, 1<<(id[8]%64) | 1<<(id[9]%64) | 1<<(id[10]%64) | 1<<(id[11]%64)
}

func (b *bloom) add(id subjectID) {
	if b == nil {
		return
	}
	if word, mask := b.locate(id); word.Load()&mask != mask {
		word.Or(mask)
		b.count.Add(1)
	}
}

// newFilter starts to fill a filter for about this many subjects.
func newFilter(db *pebble.DB, subjects uint64) *filter {
	f := &filter{db: db}
	f.stopping, f.cancel = context.WithCancel(context.Background())
	f.rebuild(subjects)
	return f
}

func (f *filter) stop() {
	f.cancel()
	f.scans.Wait()
}

// mayHold is false only for a subject that is not stored.
func (f *filter) mayHold(id subjectID) bool {
	if f.current == nil {
		return true
	}
	word, mask := f.current.locate(id)
	return word.Load()&mask == mask
}

func (f *filter) add(id subjectID) {
	f.current.add(id)
	f.next.add(id)
}

// maintain must be called only when all that was added is committed, so that a new scan finds it.
func (f *filter) maintain() {
	if f.next != nil && f.next.ready.Load() {
		f.current, f.next = f.next, nil
	}
	if f.next == nil && len(f.current.words) < maxFilterWords && f.current.count.Load() > fullPerWord*uint64(len(f.current.words)) {
		f.rebuild(f.current.count.Load())
	}
}

func (f *filter) rebuild(subjects uint64) {
	next := &bloom{words: make([]atomic.Uint64, min(max(1<<bits.Len64(subjects/2), minFilterWords), maxFilterWords))}
	f.next = next
	f.scans.Go(func() {
		// After an error it is never ready, and lookups go on as before. Pebble reports damage itself.
		c := newCursorWith(f.db, &pebble.IterOptions{LowerBound: []byte{prefixSubject}, UpperBound: []byte{prefixSubject + 1}})
		for ok := c.err == nil && c.iter.First(); ok && f.stopping.Err() == nil; ok = c.iter.Next() {
			next.add(subjectID(c.iter.Key()[1:]))
		}
		next.ready.Store(c.close() == nil && f.stopping.Err() == nil)
	})
}
