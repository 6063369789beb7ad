package envelope

import (
	"bytes"
	"crypto/ed25519"
	"crypto/elliptic"
	"errors"
	"math/big"
	"slices"
	"strings"
)

// A did:key is the prefix, "z", and in base58 a multicodec tag followed by the key.
const (
	didPrefix = "did:key:"
	base58    = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
	// bigDigits are the digits that math/big writes in base 58.
	bigDigits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUV"
)

var (
	ed25519Tag = []byte{0xed, 0x01}
	p256Tag    = []byte{0x80, 0x24}
)

// DID returns the did:key that names this key.
func (k *Key) DID() string {
	tagged := slices.Concat(ed25519Tag, k.x)
	if k.algorithm == ES256 {
		tagged = slices.Concat(p256Tag, []byte{2 + k.y[len(k.y)-1]&1}, k.x)
	}
	return didPrefix + "z" + translate(new(big.Int).SetBytes(tagged).Text(58), bigDigits, base58)
}

func parseDID(did string) (*Key, error) {
	digits, ok := strings.CutPrefix(did, didPrefix+"z")
	// A leading "1" is a zero byte, which no tag has and a number would lose.
	number, isNumber := new(big.Int).SetString(translate(digits, base58, bigDigits), 58)
	if !ok || !isNumber || digits[0] == '1' {
		return nil, errors.New("what follows did:key: is not \"z\" and base58")
	}
	id := did + "#z" + digits
	if x, ok := bytes.CutPrefix(number.Bytes(), ed25519Tag); ok && len(x) == ed25519.PublicKeySize {
		return newKey(ed25519.PublicKey(x), id)
	}
	if point, ok := bytes.CutPrefix(number.Bytes(), p256Tag); ok {
		if x, y := elliptic.UnmarshalCompressed(elliptic.P256(), point); x != nil {
			public, err := p256Key(point[1:], y.FillBytes(make([]byte, 32)))
			if err != nil {
				return nil, err
			}
			return newKey(public, id)
		}
	}
	return nil, errors.New("the did:key holds no Ed25519 or P-256 key; was it copied whole?")
}

// translate swaps one alphabet for another. A stranger becomes "?", which is in neither.
func translate(text, from, to string) string {
	return strings.Map(func(r rune) rune {
		if i := strings.IndexRune(from, r); i >= 0 {
			return rune(to[i])
		}
		return '?'
	}, text)
}
