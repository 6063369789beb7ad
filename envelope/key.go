package envelope

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"filippo.io/edwards25519"
	"github.com/go-jose/go-jose/v4"

	"github.com/replay-ledger/ledgerd/envelope/internal/edtable"
	"github.com/replay-ledger/ledgerd/internal/limit"
)

// An Algorithm is a kind of key.
type Algorithm string

const (
	// Ed25519 works in both profiles, and is by far the faster to verify.
	Ed25519 Algorithm = "Ed25519"
	// ES256 is ECDSA on P-256 with SHA-256, for the JWS profile.
	ES256 Algorithm = "ES256"
)

func (a Algorithm) jose() jose.SignatureAlgorithm {
	if a == Ed25519 {
		return jose.EdDSA
	}
	return jose.ES256
}

func (a Algorithm) allows(alg jose.SignatureAlgorithm) bool {
	return alg == a.jose() || a == Ed25519 && alg == algEd25519
}

// A JWK is a public JSON Web Key. It has no place for a private one.
type JWK struct {
	KeyType   string `json:"kty" yaml:"kty"`
	Curve     string `json:"crv" yaml:"crv"`
	KeyID     string `json:"kid" yaml:"kid"`
	X         string `json:"x" yaml:"x"`
	Y         string `json:"y,omitempty" yaml:"y,omitempty"`
	Algorithm string `json:"alg,omitempty" yaml:"alg,omitempty"`
	Use       string `json:"use,omitempty" yaml:"use,omitempty"`
	// Operations, if given, must include "verify".
	Operations []string `json:"key_ops,omitempty" yaml:"key_ops,omitempty,flow"`
}

// Key checks that the JWK is a sound key for verifying envelopes, and returns it.
func (j JWK) Key() (*Key, error) {
	if err := limit.Name("kid", j.KeyID); err != nil {
		return nil, err
	}
	public, err := j.publicKey()
	if err != nil {
		return nil, err
	}
	key, err := newKey(public, j.KeyID)
	switch {
	case err != nil:
		return nil, err
	case j.Algorithm != "" && !key.algorithm.allows(jose.SignatureAlgorithm(j.Algorithm)):
		return nil, fmt.Errorf("alg is %s, but a key on %s is for %s", quote(j.Algorithm), j.Curve, key.algorithm.jose())
	case j.Use != "" && j.Use != "sig":
		return nil, fmt.Errorf("use is %s, not \"sig\"", quote(j.Use))
	case len(j.Operations) > 0 && !slices.Contains(j.Operations, "verify"):
		return nil, fmt.Errorf("key_ops has %s, but not \"verify\"", quoteList(j.Operations))
	}
	return key, nil
}

func (j JWK) publicKey() (crypto.PublicKey, error) {
	switch {
	case j.KeyType == "OKP" && j.Curve == "Ed25519":
		if j.Y != "" {
			return nil, errors.New("an Ed25519 key has no y")
		}
		x, err := keyBytes("x", j.X)
		return ed25519.PublicKey(x), err
	case j.KeyType == "EC" && j.Curve == "P-256":
		x, errX := keyBytes("x", j.X)
		y, errY := keyBytes("y", j.Y)
		if err := cmp.Or(errX, errY); err != nil {
			return nil, err
		}
		return p256Key(x, y)
	}
	return nil, fmt.Errorf("kty %s with crv %s is not supported; use OKP with Ed25519, or EC with P-256", quote(j.KeyType), quote(j.Curve))
}

// keyBytes decodes one of a JWK's numbers, which on both curves are 32 bytes long.
func keyBytes(member, text string) ([]byte, error) {
	decoded, err := strictBase64.DecodeString(text)
	if err != nil {
		return nil, fmt.Errorf("%s is not base64url without padding", member)
	}
	if len(decoded) != 32 {
		return nil, fmt.Errorf("%s is %d bytes long, not 32", member, len(decoded))
	}
	return decoded, nil
}

func p256Key(x, y []byte) (*ecdsa.PublicKey, error) {
	const uncompressed = 4
	key, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), slices.Concat([]byte{uncompressed}, x, y))
	if err != nil {
		return nil, errors.New("the key is not a point on P-256")
	}
	return key, nil
}

// A Key is a public key that was found sound.
type Key struct {
	id         string
	algorithm  Algorithm
	thumbprint string
	x, y       []byte
	ed25519    *edtable.Key
	p256       *ecdsa.PublicKey
	lastHeader atomic.Pointer[jwsHeader]
}

// newKey wraps an Ed25519 or P-256 key. An empty id means the thumbprint.
func newKey(public crypto.PublicKey, id string) (*Key, error) {
	key := new(Key)
	switch public := public.(type) {
	case ed25519.PublicKey:
		if err := checkEd25519(public); err != nil {
			return nil, err
		}
		key.algorithm, key.x, key.ed25519 = Ed25519, public, edtable.NewKey([32]byte(public))
	case *ecdsa.PublicKey:
		point, err := public.Bytes()
		if err != nil || public.Curve != elliptic.P256() {
			return nil, errors.New("the ECDSA key is not on P-256")
		}
		key.algorithm, key.x, key.y, key.p256 = ES256, point[1:33], point[33:], public
	default:
		return nil, fmt.Errorf("a %T is not an Ed25519 or P-256 key", public)
	}
	thumbprint, err := (&jose.JSONWebKey{Key: public}).Thumbprint(crypto.SHA256)
	if err != nil {
		return nil, err
	}
	key.thumbprint = base64.RawURLEncoding.EncodeToString(thumbprint)
	key.id = cmp.Or(id, key.thumbprint)
	return key, nil
}

// checkEd25519 refuses what is no key at all, and the keys for which anyone can forge signatures.
func checkEd25519(public []byte) error {
	point, err := new(edwards25519.Point).SetBytes(public)
	if err != nil {
		return errors.New("the key is not a point on Ed25519")
	}
	if new(edwards25519.Point).MultByCofactor(point).Equal(edwards25519.NewIdentityPoint()) == 1 {
		return errors.New("the key has small order, so anyone could sign for it")
	}
	return nil
}

// ID is the key's kid.
func (k *Key) ID() string { return k.id }

// Algorithm is the kind of key.
func (k *Key) Algorithm() Algorithm { return k.algorithm }

// Thumbprint is the key's RFC 7638 SHA-256 thumbprint, in base64url.
func (k *Key) Thumbprint() string { return k.thumbprint }

// JWK returns the key as a policy file lists it.
func (k *Key) JWK() JWK {
	encode := base64.RawURLEncoding.EncodeToString
	if k.algorithm == Ed25519 {
		return JWK{KeyType: "OKP", Curve: "Ed25519", KeyID: k.id, X: encode(k.x)}
	}
	return JWK{KeyType: "EC", Curve: "P-256", KeyID: k.id, X: encode(k.x), Y: encode(k.y)}
}

func (k *Key) badSignature(issuer *Issuer) *rejection {
	return reject(BadSignature, "the signature does not hold under the key %s of the issuer %s; "+
		"the envelope was altered, or signed with another key", quote(strings.TrimPrefix(k.id, issuer.id+"#")), quote(issuer.id))
}

// verifier returns what go-jose verifies with.
func (k *Key) verifier(group *edtable.Group) any {
	if k.algorithm == ES256 {
		return k.p256
	}
	return ed25519Verifier{k.ed25519, group}
}

// ed25519Verifier is a jose.OpaqueVerifier, which has to check the algorithm itself.
type ed25519Verifier struct {
	key   *edtable.Key
	group *edtable.Group
}

func (v ed25519Verifier) VerifyPayload(payload, signature []byte, alg jose.SignatureAlgorithm) error {
	if !Ed25519.allows(alg) || !v.key.Verify(payload, signature, v.group) {
		return jose.ErrCryptoFailure
	}
	return nil
}
