// Package work makes what the benchmark sends, the same for every system: keys, signed messages,
// and the verifiers that a peer's callers run.
package work

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
)

// Names is an endless series of distinct names that look random, as real keys and ids do, and that
// can be had again by number.
type Names uint64

// NewNames starts a series that shares no name with another.
func NewNames() Names { return Names(rand.Uint64()) }

// Key returns the name numbered i, as 32 hex digits.
func (n Names) Key(i uint64) string {
	var raw [16]byte
	high := mix(uint64(n) + i)
	binary.BigEndian.PutUint64(raw[:], high)
	binary.BigEndian.PutUint64(raw[8:], mix(high^uint64(n)))
	return hex.EncodeToString(raw[:])
}

// UUID returns the name numbered i in the shape that the A2A SDKs give a messageId.
func (n Names) UUID(i uint64) string {
	k := n.Key(i)
	return k[:8] + "-" + k[8:12] + "-" + k[12:16] + "-" + k[16:20] + "-" + k[20:]
}

// mix is SplitMix64's finalizer, which is one-to-one.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
