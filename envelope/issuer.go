package envelope

import (
	"fmt"
	"slices"
	"strings"

	"github.com/replay-ledger/ledgerd/internal/limit"
)

// An Issuer is a name and the public keys that are pinned for it.
type Issuer struct {
	id   string
	keys []*Key
}

// maxKeys leaves room for any rotation, and keeps the search for an envelope's key short.
const maxKeys = 100

// NewIssuer pins keys for an issuer. An id that is a did:key holds its own key, and takes no other.
func NewIssuer(id string, keys ...JWK) (*Issuer, error) {
	if err := limit.Name("the issuer's id", id); err != nil {
		return nil, err
	}
	issuer := &Issuer{id: id}
	switch {
	case issuer.isDID() && len(keys) > 0:
		return nil, fmt.Errorf("the issuer %s has its key in its name, so it takes no jwks", quote(id))
	case issuer.isDID():
		key, err := parseDID(id)
		if err != nil {
			return nil, fmt.Errorf("the issuer %s: %w", quote(id), err)
		}
		issuer.keys = []*Key{key}
	case len(keys) == 0:
		return nil, fmt.Errorf("the issuer %s has no keys; give it a jwks, or name it by a did:key", quote(id))
	case len(keys) > maxKeys:
		return nil, &limit.Error{What: "the issuer " + quote(id), Max: maxKeys, Unit: "keys"}
	}
	for _, jwk := range keys {
		key, err := jwk.Key()
		if err != nil {
			return nil, fmt.Errorf("the issuer %s, key %s: %w", quote(id), quote(jwk.KeyID), err)
		}
		if issuer.key(key.id) != nil {
			return nil, fmt.Errorf("the issuer %s has two keys with the kid %s", quote(id), quote(key.id))
		}
		issuer.keys = append(issuer.keys, key)
	}
	return issuer, nil
}

// ID is the name that the issuer's envelopes carry.
func (i *Issuer) ID() string { return i.id }

// Keys returns the pinned keys.
func (i *Issuer) Keys() []*Key { return slices.Clone(i.keys) }

// Supports returns nil if the issuer's envelopes can be of this profile.
func (i *Issuer) Supports(profile Profile) error {
	if profile == AgentGuild && (!i.isDID() || i.keys[0].algorithm != Ed25519) {
		return fmt.Errorf("the issuer %s is not an Ed25519 did:key, as the agent-guild profile requires", quote(i.id))
	}
	return nil
}

func (i *Issuer) isDID() bool { return strings.HasPrefix(i.id, didPrefix) }

// key finds the key that a JWS header names. A did:key has only one, and libraries disagree on
// what to call it, so there any kid will do.
func (i *Issuer) key(id string) *Key {
	for _, key := range i.keys {
		if key.id == id || i.isDID() {
			return key
		}
	}
	return nil
}

func (i *Issuer) keyIDs() []string {
	ids := make([]string, len(i.keys))
	for n, key := range i.keys {
		ids[n] = key.id
	}
	return ids
}

// knownHeader returns the parsed form of a JWS header that the issuer, which may be nil, used before.
func (i *Issuer) knownHeader(encoded []byte) *jwsHeader {
	if i == nil {
		return nil
	}
	for _, key := range i.keys {
		if header := key.lastHeader.Load(); header != nil && header.encoded == string(encoded) {
			return header
		}
	}
	return nil
}
