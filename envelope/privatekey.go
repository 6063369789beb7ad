package envelope

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/go-jose/go-jose/v4"

	"github.com/replay-ledger/ledgerd/internal/limit"
)

// A PrivateKey signs envelopes.
type PrivateKey struct {
	secret crypto.Signer
	public *Key
}

// GenerateKey makes a new key. An empty keyID means the key's thumbprint.
func GenerateKey(algorithm Algorithm, keyID string) (*PrivateKey, error) {
	var secret crypto.Signer
	var err error
	switch algorithm {
	case Ed25519:
		_, secret, err = ed25519.GenerateKey(rand.Reader)
	case ES256:
		secret, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	default:
		err = fmt.Errorf("the algorithm %q is not %s or %s", algorithm, Ed25519, ES256)
	}
	if err != nil {
		return nil, err
	}
	return NewPrivateKey(secret, keyID)
}

// NewPrivateKey wraps an ed25519.PrivateKey, or an *ecdsa.PrivateKey on P-256. An empty keyID
// means the key's thumbprint.
func NewPrivateKey(secret crypto.Signer, keyID string) (*PrivateKey, error) {
	switch secret := secret.(type) {
	case *ecdsa.PrivateKey:
	case ed25519.PrivateKey:
		if len(secret) != ed25519.PrivateKeySize {
			return nil, fmt.Errorf("the Ed25519 private key is %d bytes long, not %d", len(secret), ed25519.PrivateKeySize)
		}
	default:
		return nil, fmt.Errorf("a %T is not an Ed25519 or P-256 private key", secret)
	}
	public, err := newKey(secret.Public(), keyID)
	if err != nil {
		return nil, err
	}
	if err := limit.Name("kid", public.id); err != nil {
		return nil, err
	}
	return &PrivateKey{secret, public}, nil
}

// ParsePrivateKey reads a private JWK, such as [PrivateKey.PrivateJWK] writes.
func ParsePrivateKey(text []byte) (*PrivateKey, error) {
	var jwk struct {
		JWK
		D string `json:"d"`
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if err := json.Unmarshal(text, &jwk); err != nil {
		return nil, fmt.Errorf("the key is not a JWK, which is a JSON object with the strings kty, crv, x and d: %s", whyNotJWK(text, err))
	}
	public, err := jwk.publicKey()
	if err != nil {
		return nil, err
	}
	if jwk.D == "" {
		return nil, errors.New("the JWK has no d, so it is a public key; signing takes the private one")
	}
	d, err := keyBytes("d", jwk.D)
	if err != nil {
		return nil, err
	}
	var secret crypto.Signer
	if jwk.Curve == "Ed25519" {
		secret = ed25519.NewKeyFromSeed(d)
	} else if secret, err = ecdsa.ParseRawPrivateKey(elliptic.P256(), d); err != nil {
		return nil, errors.New("d is not a P-256 private key")
	}
	if !public.(interface{ Equal(crypto.PublicKey) bool }).Equal(secret.Public()) {
		return nil, errors.New("the JWK's public part does not belong to its d")
	}
	return NewPrivateKey(secret, jwk.KeyID)
}

// whyNotJWK stands in for the decoder's error, which may quote the secret.
func whyNotJWK(text []byte, err error) string {
	if bytes.Contains(text, []byte("-----BEGIN ")) {
		return "it is in PEM"
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf("it is not valid JSON at byte %d", syntax.ByteOffset)
	}
	return "a value has the wrong type"
}

// PrivateJWK returns the key as JSON, secret included.
func (k *PrivateKey) PrivateJWK() ([]byte, error) {
	return jose.JSONWebKey{Key: k.secret, KeyID: k.public.id}.MarshalJSON()
}

// Public returns the half that receivers pin.
func (k *PrivateKey) Public() *Key { return k.public }

// Format prints the key's id for every verb, so that the secret cannot slip into a log.
func (k PrivateKey) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "%s private key %q", k.public.algorithm, k.public.id)
}
