package fsm

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/fsm/internal/replay"
)

// Key is an element of the replay set. How keys are derived is part of the stored format: a change
// would let every live envelope through again.
type Key = replay.Key

// EnvelopeKey is the key of an authorization. It comes from the claims and never from the
// envelope's bytes, which have many spellings.
func EnvelopeKey(c *envelope.Claims) Key {
	return hashKey('e', c.Issuer, c.Caller, c.Recipient, c.Nonce)
}

// ExternalKey is the key of a Consume.
func ExternalKey(recipient, key string) Key { return hashKey('x', recipient, key) }

// AttemptKey identifies one attempt at writing one record.
func AttemptKey(attempt, request []byte) Key {
	return hashKey('a', string(attempt), string(request))
}

// AttemptTag binds an attempt to what it spends, so that the same attempt id with another message
// is not taken for a retry. It is never zero.
func AttemptTag(attempt, digest []byte) uint64 {
	k := hashKey('t', string(attempt), string(digest))
	return binary.BigEndian.Uint64(k[:]) | 1
}

// RandomKey identifies an attempt that nobody will make again.
func RandomKey() (k Key) {
	rand.Read(k[:])
	return k
}

func hashKey(domain byte, parts ...string) Key {
	text := append(make([]byte, 0, 256), domain)
	for _, p := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(p))), p...)
	}
	sum := sha256.Sum256(text)
	return Key(sum[:])
}
