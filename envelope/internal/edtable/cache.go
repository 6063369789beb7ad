package edtable

import (
	"crypto/ed25519"
	"sync"
	"sync/atomic"
)

// tables serves the whole process, so that memory is bounded however many keys are pinned
// (64 tables are 30 MiB), and so that a table outlives the policy that its Key came from.
// Building one costs about as much as 32 plain verifications.
var tables = cache{capacity: 64, warmUp: 32}

// A cache holds the tables of the keys that are in use.
type cache struct {
	capacity int
	// warmUp is the number of good signatures that earn a key its table. Forgeries earn nothing.
	warmUp uint64

	entries sync.Map      // [32]byte to *entry
	clock   atomic.Uint64 // ticks when a key begins to warm up
	admit   sync.Mutex    // held to change entries
}

type entry struct {
	table    *table
	lastUsed atomic.Uint64
}

func (c *cache) verify(k *Key, message, signature []byte, g *Group) bool {
	if found, ok := c.entries.Load(k.public); ok {
		e := found.(*entry)
		if now := c.clock.Load(); e.lastUsed.Load() != now {
			e.lastUsed.Store(now)
		}
		return verifyWithTable(e.table, &k.public, message, signature, g)
	}
	if !ed25519.Verify(k.public[:], message, signature) {
		return false
	}
	switch k.misses.Add(1) % c.warmUp {
	case 1:
		k.firstMiss.Store(c.clock.Add(1))
	case 0:
		c.offer(k)
	}
	return true
}

// offer builds the key's table if there is room, or if another table went unused all the while
// that this key warmed up. So when more keys are busy than fit, they do not evict one another
// in turn: some keep their tables, and the rest go without.
func (c *cache) offer(k *Key) {
	if !c.admit.TryLock() {
		return // no caller waits for another's table
	}
	defer c.admit.Unlock()
	var idlest any
	count, idleSince := 0, k.firstMiss.Load()
	for public, e := range c.entries.Range {
		if public == k.public {
			return
		}
		count++
		if used := e.(*entry).lastUsed.Load(); used < idleSince {
			idlest, idleSince = public, used
		}
	}
	if count >= c.capacity {
		if idlest == nil {
			return
		}
		c.entries.Delete(idlest)
	}
	e := &entry{table: keyTable(&k.public)} // the key has verified signatures, so it is a point
	e.lastUsed.Store(c.clock.Load())
	c.entries.Store(k.public, e)
}
