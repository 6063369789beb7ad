package envelope

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
)

// A Signer issues envelopes. It is safe for concurrent use.
type Signer struct {
	Key *PrivateKey
	// Issuer is the id under which receivers pin the key. The default is the key's did:key.
	Issuer string
	// Profile is JWS by default.
	Profile Profile
}

// Sign returns an envelope for the claims, as the JSON value that [Attach] takes. It needs only
// the message's digest, so a delegated issuer never sees the message.
//
// It fills in an empty Issuer, an empty ContextProtocol with the profile's default, and an empty
// Nonce with a random one. It refuses claims that a verifier would call malformed.
func (s *Signer) Sign(claims Claims) ([]byte, error) {
	if s.Key == nil {
		return nil, errors.New("the signer has no key")
	}
	issuer := s.Issuer
	if issuer == "" {
		issuer = s.Key.public.DID()
	}
	if claims.Issuer != "" && claims.Issuer != issuer {
		return nil, fmt.Errorf("the claims name the issuer %s, but the signer is %s", quote(claims.Issuer), quote(issuer))
	}
	claims.Issuer = issuer
	claims.ContextProtocol = cmp.Or(claims.ContextProtocol, s.profile().Defaults().ContextProtocol)
	if claims.Nonce == "" {
		claims.Nonce = rand.Text()
	}
	switch s.profile() {
	case JWS:
		return signJWS(&claims, s.Key)
	case AgentGuild:
		return signGuild(&claims, s.Key)
	}
	return nil, fmt.Errorf("cannot sign for the profile %q; use %s or %s", s.Profile, JWS, AgentGuild)
}

// SignMessage returns the message with a new envelope attached. It takes MessageID and Digest
// from the message, and treats the other claims as [Signer.Sign] does. An empty metadataKey means
// the profile's default. Send the result as it is: decoding and encoding it may change the digest.
func (s *Signer) SignMessage(message []byte, metadataKey string, claims Claims) ([]byte, error) {
	metadataKey = cmp.Or(metadataKey, s.profile().Defaults().MetadataKey)
	m, err := scan(message, metadataKey)
	if err != nil {
		return nil, err
	}
	if err := m.checkID(); err != nil {
		return nil, err
	}
	claims.MessageID = string(m.id)
	if claims.Digest, err = hashed(m.canonical()); err != nil {
		return nil, err
	}
	envelope, err := s.Sign(claims)
	if err != nil {
		return nil, err
	}
	return Attach(message, metadataKey, envelope)
}

func (s *Signer) profile() Profile { return cmp.Or(s.Profile, JWS) }
