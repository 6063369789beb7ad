// Package replay keeps the keys that have been spent, until they expire. It stores what it is told
// to: the rules for accepting a key are in package fsm. It has no clock, and no locks.
package replay

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/replay-ledger/ledgerd/fsm/internal/store"
)

// Set is the replay set. Each key belongs to a slot, which stands for one receiver.
//
// Changes take effect in memory at once, and reach the database through Flush.
type Set struct {
	db      pebble.Reader
	table   table
	slots   []slot
	pending map[bucketID][]byte
	dirty   map[uint32]struct{}
}

// Summary describes one slot.
type Summary struct {
	Live uint64
	// Floor is the latest expiry that was dropped, in Unix microseconds. A key that expires by
	// then may have been spent and forgotten.
	Floor int64
}

type slot struct {
	Summary
	// oldest is the slot's first stored block, or zero if it has none.
	oldest place
}

type bucketID struct {
	slot   uint32
	bucket int64
}

// Load reads the whole set into memory.
func Load(db pebble.Reader) (*Set, error) {
	s := &Set{db: db, pending: map[bucketID][]byte{}, dirty: map[uint32]struct{}{}}
	var total uint64
	err := s.scanTag(summaryTag, func(key, value []byte) (bool, error) {
		id, summary, err := parseSummary(key, value)
		s.slot(id).Summary = summary
		total += summary.Live
		return true, err
	})
	if err != nil {
		return nil, err
	}
	s.table.init(total)
	var found uint64
	err = s.scanTag(blockTag, func(key, value []byte) (bool, error) {
		id, p, err := parseBlock(key, value)
		if err != nil {
			return false, err
		}
		s.slot(id).stored(p)
		for k, e := range rows(value) {
			if s.table.put(k, e) {
				found++
			}
		}
		return true, nil
	})
	if err == nil && found != total {
		err = fmt.Errorf("the replay set has %d keys, and should have %d", found, total)
	}
	return s, err
}

func (s *Set) scanTag(tag byte, visit func(key, value []byte) (bool, error)) error {
	return store.Scan(s.db, []byte{store.PrefixReplay, tag}, []byte{store.PrefixReplay, tag + 1}, visit)
}

func (s *Set) slot(id uint32) *slot {
	for int(id) >= len(s.slots) {
		s.slots = append(s.slots, slot{})
	}
	return &s.slots[id]
}

func (sl *slot) stored(p place) {
	if sl.oldest == (place{}) || p.bucket < sl.oldest.bucket {
		sl.oldest = p
	}
}

// Get returns the entry of a live key.
func (s *Set) Get(k Key) (Entry, bool) { return s.table.get(k) }

// Warm makes it cheaper to Get these keys soon after.
func (s *Set) Warm(keys []Key) { s.table.warm(keys) }

// Summary describes a slot.
func (s *Set) Summary(id uint32) Summary { return s.slot(id).Summary }

// Sum is the same for two sets exactly when, but for chance, they hold the same keys and expiries.
func (s *Set) Sum() [2]uint64 { return s.table.sum }

// Put adds a key, or gives a live one a later expiry. The expiry must be positive.
func (s *Set) Put(id uint32, k Key, e Entry) {
	if s.table.put(k, e) {
		s.slot(id).Live++
	}
	b := bucketID{id, bucketOf(e.Expiry)}
	s.pending[b] = appendRow(s.pending[b], k, e)
}

// LowerFloors brings every floor that is after now back to now, and returns the highest before that.
func (s *Set) LowerFloors(now int64) (highest int64) {
	for id := range s.slots {
		highest = max(highest, s.slots[id].Floor)
		if s.slots[id].Floor > now {
			s.slots[id].Floor = now
			s.dirty[uint32(id)] = struct{}{}
		}
	}
	return highest
}

// Due reports whether Compact would find something to drop.
func (s *Set) Due(id uint32, horizon int64) bool {
	oldest := s.slot(id).oldest
	return oldest != place{} && oldest.bucket <= horizon
}

// Compact drops a slot's keys that expired by the horizon, oldest first. It stops at the end of
// the block that uses up the budget, and returns the number of rows that it read.
func (s *Set) Compact(b *pebble.Batch, id uint32, horizon int64, budgetRows int) (read int, err error) {
	sl := s.slot(id)
	from, to := blockKey(id, sl.oldest), slotKey(blockTag, id+1)
	sl.oldest = place{}
	var keys []Key
	err = store.Scan(s.db, from, to, func(key, value []byte) (bool, error) {
		_, p, err := parseBlock(key, value)
		if err != nil || p.bucket > horizon || read >= budgetRows {
			sl.oldest = p
			return false, err
		}
		keys = keys[:0]
		for k := range rows(value) {
			keys = append(keys, k)
		}
		s.table.warm(keys)
		for k, e := range rows(value) {
			read++
			if s.table.drop(k, e.Expiry) {
				sl.Live--
				sl.Floor = max(sl.Floor, e.Expiry)
			}
		}
		return true, nil
	})
	if err != nil {
		return read, err
	}
	if sl.oldest != (place{}) {
		to = blockKey(id, sl.oldest)
	}
	s.dirty[id] = struct{}{}
	return read, b.DeleteRange(from, to, nil)
}

// Flush writes the changes made by the Raft entry at index.
func (s *Set) Flush(b *pebble.Batch, index uint64) error {
	for id, block := range s.pending {
		p := place{id.bucket, index}
		if err := b.Set(blockKey(id.slot, p), block, nil); err != nil {
			return err
		}
		s.slot(id.slot).stored(p)
		s.dirty[id.slot] = struct{}{}
	}
	for id := range s.dirty {
		if err := b.Set(slotKey(summaryTag, id), s.slots[id].encode(), nil); err != nil {
			return err
		}
	}
	clear(s.pending)
	clear(s.dirty)
	return nil
}
