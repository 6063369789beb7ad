package provenance

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"sync"
)

// fileAfterBytes of lines, the unfiled subjects are written to the database. It bounds their memory,
// and the lines that Open must read again.
const fileAfterBytes = 8 << 20

// unfiled holds the newest lone subjects, which the database does not have yet. Ids are scattered,
// so writing each with its own entry would miss the processor's cache at every step down Pebble's
// memtable. Thousands at once, in order, cost a fraction of that.
//
// A lone subject's state follows from its one line, so a restart loses nothing. Once filed, an
// unfiled is replaced and never changes again: a reader that took it before opening its cursor finds
// every subject in one or the other.
type unfiled struct {
	// lineBytes counts the lines since the last filing. It needs the turn.
	lineBytes int

	// mu lets readers in while the holder of the turn writes.
	mu      sync.RWMutex
	places  map[subjectID]int32 // in entries
	entries []unfiledEntry
	states  []byte
}

type unfiledEntry struct {
	id         subjectID
	start, end int32 // in states
	// outdated says that the subject has changed since, and went to the database then.
	outdated bool
}

// lone reports whether s has one record and no edges, as most subjects do.
func (s *subject) lone() bool {
	return s.recurred == never && s.parented == never && s.childed == never
}

// successor returns an empty unfiled with room for as much as u has.
func (u *unfiled) successor() *unfiled {
	return &unfiled{
		places:  make(map[subjectID]int32, len(u.entries)),
		entries: make([]unfiledEntry, 0, len(u.entries)*9/8),
		states:  make([]byte, 0, len(u.states)*9/8),
	}
}

// take keeps a subject that has changed, if it is lone. Any other is the caller's to store.
func (u *unfiled) take(s *subject) (taken bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !s.lone() {
		if i, ok := u.places[s.id]; ok {
			u.entries[i].outdated = true
		}
		return false
	}
	start := len(u.states)
	u.states, u.places[s.id] = s.encode(u.states), int32(len(u.entries))
	u.entries = append(u.entries, unfiledEntry{id: s.id, start: int32(start), end: int32(len(u.states))})
	return true
}

// state returns a subject's encoded state, or nil. If it is not current, the database's comes first,
// but a cursor may be too old to see that.
func (u *unfiled) state(id subjectID) (state []byte, current bool) {
	u.mu.RLock()
	defer u.mu.RUnlock()
	i, ok := u.places[id]
	if !ok {
		return nil, false
	}
	e := u.entries[i]
	return u.states[e.start:e.end], !e.outdated
}

// inOrder yields the current states by id. It needs the turn.
func (u *unfiled) inOrder() iter.Seq2[subjectID, []byte] {
	entries := slices.Clone(u.entries)
	slices.SortFunc(entries, func(a, b unfiledEntry) int {
		if order := cmp.Compare(binary.BigEndian.Uint64(a.id[:]), binary.BigEndian.Uint64(b.id[:])); order != 0 {
			return order
		}
		return bytes.Compare(a.id[8:], b.id[8:])
	})
	return func(yield func(subjectID, []byte) bool) {
		for _, e := range entries {
			if !e.outdated && !yield(e.id, u.states[e.start:e.end]) {
				return
			}
		}
	}
}

// loadUnfiled works out again, from the lines, the subjects that were unfiled in a log of this size.
func (c *cursor) loadUnfiled(subjects *cursor, size uint64) *unfiled {
	u := &unfiled{places: map[subjectID]int32{}}
	var from uint64
	if d := (decoder{data: c.get([]byte{prefixFiled})}); d.more() {
		from = d.number()
	}
	for position, line := range c.lines(from, size) {
		u.lineBytes += len(line)
		r := c.parse(position, line)
		if r.Subject == nil {
			continue
		}
		if id := idOf(r.Subject); subjects.get(seriesOf(prefixSubject, id)) == nil {
			s := newSubject(id)
			s.note(r)
			u.take(s)
		}
	}
	return u
}
