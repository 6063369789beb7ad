// Package issuer gets envelopes for digests: from a key in this process ([Local]), or from a
// delegated issuer ([Remote]), whose server is [NewHandler]. An issuer never sees a message.
package issuer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/replay-ledger/ledgerd/envelope"
)

// DefaultLifetime is how long an envelope is valid unless a request says otherwise.
const DefaultLifetime = 5 * time.Minute

// A Request asks for an envelope for one exact message.
type Request struct {
	// Profile and ContextProtocol default to jws and the profile's own.
	Profile         envelope.Profile
	ContextProtocol string

	Recipient string
	Purpose   string
	MessageID string
	Digest    [32]byte
	// Lifetime is the issuer's choice when it is zero.
	Lifetime time.Duration
}

// nonce is the same whenever one message is signed again for one purpose. So a sender that forgot
// its first envelope, even across a restart, gets "replayed" for as long as that one is valid.
func (r *Request) nonce() string {
	sum := sha256.Sum256(append(r.Digest[:], r.Purpose...))
	return hex.EncodeToString(sum[:])
}

// Local signs with a key that this process holds.
type Local struct {
	Key *envelope.PrivateKey
	// ID is the name under which receivers pin the key. The default is the key's did:key.
	ID string
	// Caller is who the envelopes say is sending.
	Caller string
}

// Issue returns an envelope, as the JSON value that [envelope.Attach] takes.
func (l Local) Issue(_ context.Context, r Request) ([]byte, error) {
	signer, now := envelope.Signer{Key: l.Key, Issuer: l.ID, Profile: r.Profile}, time.Now().Truncate(time.Millisecond)
	return signer.Sign(envelope.Claims{
		Caller: l.Caller, Recipient: r.Recipient, Purpose: r.Purpose,
		ContextProtocol: r.ContextProtocol, MessageID: r.MessageID, Digest: r.Digest, Nonce: r.nonce(),
		IssuedAt: now, ValidUntil: now.Add(cmp.Or(r.Lifetime, DefaultLifetime)),
	})
}

// AcquisitionURL is empty: nobody else can get envelopes from a local key.
func (Local) AcquisitionURL() string { return "" }
