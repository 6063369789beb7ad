package raftlog

import (
	"sync"

	"github.com/hashicorp/raft"
)

// entryOverheadBytes is added to each entry's weight, so that tiny entries are bounded too.
const entryOverheadBytes = 512

// position names an entry. No two different entries ever share one.
type position struct{ index, term uint64 }

// outline is the term and weight of each entry, kept in memory.
type outline struct {
	mu sync.Mutex
	// entries begins with the one at index first.
	first   uint64
	entries []outlined
	weight  int64
}

type outlined struct {
	term   uint64
	weight int64
}

// bounds returns zeros for an empty log.
func (o *outline) bounds() (first, last uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.entries) == 0 {
		return 0, 0
	}
	return o.first, o.first + uint64(len(o.entries)) - 1
}

// at returns the zero position for an index that is not in the log.
func (o *outline) at(index uint64) position {
	o.mu.Lock()
	defer o.mu.Unlock()
	if index < o.first || index-o.first >= uint64(len(o.entries)) {
		return position{}
	}
	return position{index, o.entries[index-o.first].term}
}

func (o *outline) has(p position) bool { return o.at(p.index) == p }

func (o *outline) add(l *raft.Log) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.entries) == 0 {
		o.first = l.Index
	}
	weight := int64(len(l.Data) + entryOverheadBytes)
	o.entries, o.weight = append(o.entries, outlined{l.Term, weight}), o.weight+weight
}

// cut removes a range at either end.
func (o *outline) cut(from, through uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	i, j := from-o.first, through+1-o.first
	for _, e := range o.entries[i:j] {
		o.weight -= e.weight
	}
	if i == 0 {
		o.first, o.entries = o.first+j, o.entries[j:]
	} else {
		o.entries = o.entries[:i]
	}
}

// FirstIndex implements raft.LogStore.
func (s *Store) FirstIndex() (uint64, error) {
	first, _ := s.outline.bounds()
	return first, nil
}

// LastIndex implements raft.LogStore.
func (s *Store) LastIndex() (uint64, error) {
	_, last := s.outline.bounds()
	return last, nil
}

// Covers reports whether the store has the entry with this index and term, and so all before it, in
// the log or in its snapshot.
func (s *Store) Covers(index, term uint64) bool {
	return s.outline.has(position{index, term}) || index <= s.Snapshot().Index
}

// Bytes is about how much the entries take up.
func (s *Store) Bytes() int64 {
	s.outline.mu.Lock()
	defer s.outline.mu.Unlock()
	return s.outline.weight
}

// Trailing returns how many of the newest entries fit in so many bytes.
func (s *Store) Trailing(bytes int64) uint64 {
	s.outline.mu.Lock()
	defer s.outline.mu.Unlock()
	entries, n := s.outline.entries, 0
	for ; n < len(entries); n++ {
		if bytes -= entries[len(entries)-1-n].weight; bytes < 0 {
			break
		}
	}
	return uint64(n)
}
