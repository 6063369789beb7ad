package replay

import (
	"encoding/binary"
	"math/bits"
	"slices"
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

// table holds the live keys. It is sharded so that growing or shrinking never takes long.
type table struct {
	shards [shardCount]shard
	// sum is an order-free sum over (key, expiry).
	sum [2]uint64
	// warmed only keeps the compiler from dropping the reads of warm.
	warmed int64
}

const shardCount = 1024

func (t *table) init(expectedKeys uint64) {
	for i := range t.shards {
		// Shards fill and empty in step. Their sizes differ so that they are not all copied at once.
		cells := max(int(expectedKeys/shardCount)*3/2, fewestCells)
		t.shards[i].resize(cells + cells*i/shardCount/2)
	}
}

func (t *table) locate(k Key) (*shard, uint64) {
	hash := hashOf(k)
	return &t.shards[hash%shardCount], hash
}

// warm brings the places of keys into the processor's cache. A tight loop waits for many cache
// misses at once, where lookups would wait for each in turn.
func (t *table) warm(keys []Key) {
	var places [64]*cell
	for chunk := range slices.Chunk(keys, len(places)) {
		for i, k := range chunk {
			s, hash := t.locate(k)
			places[i] = &s.cells[s.home(hash)]
		}
		for _, c := range places[:len(chunk)] {
			t.warmed += c.Expiry
		}
	}
}

func (t *table) get(k Key) (Entry, bool) {
	s, hash := t.locate(k)
	c := &s.cells[s.find(k, hash)]
	return c.Entry, c.used()
}

// put stores e, unless the key is already kept for longer. It reports whether the key is new.
func (t *table) put(k Key, e Entry) (added bool) {
	s, hash := t.locate(k)
	i := s.find(k, hash)
	switch old := &s.cells[i]; {
	case !old.used():
		s.fill(i, cell{k, e})
		added = true
	case old.Expiry >= e.Expiry:
		return false
	default:
		t.subtract(k, old.Expiry)
		old.Entry = e
	}
	a, b := mix(k, e.Expiry)
	t.sum[0] += a
	t.sum[1] += b
	return added
}

// drop removes k if it still has this expiry, and reports whether it did.
func (t *table) drop(k Key, expiry int64) bool {
	s, hash := t.locate(k)
	i := s.find(k, hash)
	if c := &s.cells[i]; !c.used() || c.Expiry != expiry {
		return false
	}
	s.vacate(i)
	t.subtract(k, expiry)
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
