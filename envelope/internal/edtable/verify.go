// Package edtable verifies Ed25519 signatures faster than crypto/ed25519 when the same few keys
// are used again and again, by keeping a table of multiples for each busy key. It accepts exactly
// the signatures that crypto/ed25519 accepts. Everything it handles is public, so it does not
// run in constant time.
package edtable

import (
	"crypto/ed25519"
	"crypto/sha512"
	"sync"
	"sync/atomic"

	"filippo.io/edwards25519"
)

// A Key is a public key. It is cheap to make and safe for concurrent use.
type Key struct {
	public [ed25519.PublicKeySize]byte
	// misses counts good signatures that were verified without a table, and firstMiss is the
	// cache's clock when that count began.
	misses, firstMiss atomic.Uint64
}

// NewKey wraps a public key. If it is not a point on the curve, no signature verifies.
func NewKey(public [ed25519.PublicKeySize]byte) *Key { return &Key{public: public} }

// Verify reports whether signature is the key's signature of message. The group may be nil.
func (k *Key) Verify(message, signature []byte, g *Group) bool {
	return tables.verify(k, message, signature, g)
}

var baseTable = sync.OnceValue(func() *table { return newTable(edwards25519.NewGeneratorPoint()) })

// keyTable returns the table of -A for the public key A, or nil if there is no such point.
func keyTable(public *[32]byte) *table {
	a, err := new(edwards25519.Point).SetBytes(public[:])
	if err != nil {
		return nil
	}
	return newTable(a.Negate(a))
}

// verifyWithTable makes the checks of crypto/ed25519: S is reduced, and [S]B + [k](-A) encodes
// to the very bytes of R, with no cofactor. The table is of -A, and k is not negated, because the
// two differ when A has a small-order component.
func verifyWithTable(minusA *table, public *[32]byte, message, signature []byte, g *Group) bool {
	if len(signature) != ed25519.SignatureSize {
		return false
	}
	var s, k edwards25519.Scalar
	if _, err := s.SetCanonicalBytes(signature[32:]); err != nil {
		return false
	}
	hash := sha512.New()
	hash.Write(signature[:32])
	hash.Write(public[:])
	hash.Write(message)
	if _, err := k.SetUniformBytes(hash.Sum(make([]byte, 0, sha512.Size))); err != nil {
		return false
	}
	var r sum
	r.setIdentity()
	r.addMultiple(baseTable(), &s)
	r.addMultiple(minusA, &k)
	return r.encodesTo([32]byte(signature[:32]), g)
}
