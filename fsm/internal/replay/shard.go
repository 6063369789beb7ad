package replay

import (
	"hash/maphash"
	"math/bits"
)

// shard is a hash table with linear probing, between a quarter and three quarters full. It has no
// pointers for the collector to scan. A Go map would do the same job, but with millions of keys its
// lookups miss the cache several times in a row, and it never gives memory back.
type shard struct {
	cells []cell
	keys  int
}

type cell struct {
	key Key
	Entry
}

const fewestCells = 16

// seed keeps callers from choosing keys that collide. No answer depends on it.
var seed = maphash.MakeSeed()

func hashOf(k Key) uint64 { return maphash.Comparable(seed, k) }

func (c *cell) used() bool { return c.Expiry != 0 }

// home is where the search for a key begins.
func (s *shard) home(hash uint64) int {
	i, _ := bits.Mul64(hash, uint64(len(s.cells)))
	return int(i)
}

func (s *shard) next(i int) int {
	if i++; i < len(s.cells) {
		return i
	}
	return 0
}

// find returns the cell that holds k, or else the free one where it belongs.
func (s *shard) find(k Key, hash uint64) int {
	i := s.home(hash)
	for s.cells[i].used() && s.cells[i].key != k {
		i = s.next(i)
	}
	return i
}

// fill uses the free cell that find returned.
func (s *shard) fill(i int, c cell) {
	s.cells[i] = c
	if s.keys++; 4*s.keys > 3*len(s.cells) {
		s.resize(len(s.cells) * 3 / 2)
	}
}

// vacate frees a cell, and moves back each later key whose search would otherwise stop at the gap.
func (s *shard) vacate(gap int) {
	for i := s.next(gap); s.cells[i].used(); i = s.next(i) {
		if s.steps(s.home(hashOf(s.cells[i].key)), i) >= s.steps(gap, i) {
			s.cells[gap], gap = s.cells[i], i
		}
	}
	s.cells[gap] = cell{}
	if s.keys--; 4*s.keys < len(s.cells) && len(s.cells) >= 2*fewestCells {
		s.resize(len(s.cells) / 2)
	}
}

func (s *shard) steps(from, to int) int {
	if to < from {
		to += len(s.cells)
	}
	return to - from
}

func (s *shard) resize(cells int) {
	old := s.cells
	s.cells = make([]cell, cells)
	for _, c := range old {
		if c.used() {
			s.cells[s.find(c.key, hashOf(c.key))] = c
		}
	}
}
