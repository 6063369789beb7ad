package replay

import (
	"encoding/binary"
	"maps"
	"math/bits"
)

// Key identifies one authorization. It is a hash, so its bytes are uniform.
type Key [16]byte

// Entry is what the set remembers about a key.
type Entry struct {
	// Expiry is the Unix microsecond until which the key must be kept.
	Expiry int64
	// Position and Tag say which record and which attempt won.
	Position uint64
	Tag      uint64
}

// table holds the live keys. Its maps have no pointers, so the collector never scans them.
//
// A Go map keeps its memory when it empties. The table is sharded so that a map can be copied
// into a smaller one without a long pause.
type table struct {
	shards [256]shard
	// sum is an order-free sum over (key, expiry).
	sum [2]uint64
}

type shard struct {
	keys map[Key]Entry
	peak int
}

const smallShardKeys = 256

func (t *table) init(expectedKeys uint64) {
	for i := range t.shards {
		t.shards[i].keys = make(map[Key]Entry, expectedKeys/uint64(len(t.shards)))
	}
}

func (t *table) get(k Key) (Entry, bool) {
	e, ok := t.shards[k[0]].keys[k]
	return e, ok
}

// put stores e, unless the key is already kept for longer. It reports whether the key is new.
func (t *table) put(k Key, e Entry) (added bool) {
	s := &t.shards[k[0]]
	old, had := s.keys[k]
	if had {
		if old.Expiry >= e.Expiry {
			return false
		}
		t.subtract(k, old.Expiry)
	}
	s.keys[k] = e
	s.peak = max(s.peak, len(s.keys))
	a, b := mix(k, e.Expiry)
	t.sum[0] += a
	t.sum[1] += b
	return !had
}

// drop removes k if it still has this expiry, and reports whether it did.
func (t *table) drop(k Key, expiry int64) bool {
	s := &t.shards[k[0]]
	if e, ok := s.keys[k]; !ok || e.Expiry != expiry {
		return false
	}
	delete(s.keys, k)
	t.subtract(k, expiry)
	// Shards empty in step. Their thresholds differ so that they are not all copied at once.
	if s.peak > smallShardKeys && len(s.keys)*(768+2*int(k[0])) < s.peak*256 {
		smaller := make(map[Key]Entry, len(s.keys))
		maps.Copy(smaller, s.keys)
		s.keys, s.peak = smaller, len(smaller)
	}
	return true
}

func (t *table) subtract(k Key, expiry int64) {
	a, b := mix(k, expiry)
	t.sum[0] -= a
	t.sum[1] -= b
}

// mix is not linear in the expiry, so two keys that swap expiries change the sum.
func mix(k Key, expiry int64) (uint64, uint64) {
	x, y := binary.BigEndian.Uint64(k[:8]), binary.BigEndian.Uint64(k[8:])
	hi, lo := bits.Mul64(x^uint64(expiry), y|1)
	return hi + x, lo + y
}
