package envelope

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json/v2"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"

	"github.com/replay-ledger/ledgerd/envelope/internal/edtable"
)

const (
	jwsType    = "a2a-envelope+jws"
	jwsVersion = "jws/v1"
	// algEd25519 is RFC 9864's name for EdDSA on this curve.
	algEd25519 jose.SignatureAlgorithm = "Ed25519"
)

var (
	jwsAlgorithms = []jose.SignatureAlgorithm{jose.EdDSA, algEd25519, jose.ES256}
	jwsHeaders    = []string{"alg", "kid", "typ"}
	jwsClaims     = []string{
		"profile", "issuer", "caller", "recipient", "purpose", "contextProtocol",
		"messageId", "payloadDigest", "nonce", "issuedAt", "validUntil",
	}
	strictBase64 = base64.RawURLEncoding.Strict()
)

// A jwsHeader is a protected header that was checked, and parsed by go-jose. An issuer sends the
// same one on every envelope, so each key remembers the last that came with a good signature.
type jwsHeader struct {
	encoded string
	keyID   string
	alg     jose.SignatureAlgorithm
	parsed  jose.Signature
}

func openJWS(token []byte, issuers map[string]*Issuer, group *edtable.Group) (opened, *rejection) {
	if problem := checkEnvelopeSize(token); problem != nil {
		return opened{}, problem
	}
	encodedHeader, payload, signature, problem := splitJWS(token)
	if problem != nil {
		return opened{}, problem
	}
	claims, problem := readJWSClaims(payload)
	if problem != nil {
		return opened{}, problem
	}
	issuer := issuers[claims.Issuer]
	header := issuer.knownHeader(encodedHeader)
	if header == nil {
		if header, problem = parseJWSHeader(encodedHeader); problem != nil {
			return opened{}, problem
		}
	}
	if issuer == nil {
		return opened{}, untrusted(claims.Issuer, issuers)
	}
	key := issuer.key(header.keyID)
	if key == nil {
		return opened{}, reject(UntrustedIssuer, "the issuer %s has no pinned key with the kid %s; it has %s",
			quote(issuer.id), quote(header.keyID), quoteList(issuer.keyIDs()))
	}
	if !key.algorithm.allows(header.alg) {
		return opened{}, reject(BadSignature, "the envelope's alg is %q, but the key %s is for %s", header.alg, quote(key.id), key.algorithm)
	}

	signed := jose.JSONWebSignature{Signatures: []jose.Signature{header.parsed}}
	signed.Signatures[0].Signature = signature
	if signed.DetachedVerify(payload, key.verifier(group)) != nil {
		return opened{}, key.badSignature(issuer)
	}
	if key.lastHeader.Load() != header {
		key.lastHeader.Store(header)
	}
	return opened{claims: claims, evidence: bytes.Clone(token), key: key}, nil
}

// splitJWS takes a compact JWS apart. go-jose verifies over its own encoding of the header and the
// payload, so those must have no other spelling: else we would keep evidence that others refuse.
func splitJWS(token []byte) (encodedHeader, payload, signature []byte, problem *rejection) {
	encodedHeader, rest, _ := bytes.Cut(token, []byte("."))
	encodedPayload, encodedSignature, ok := bytes.Cut(rest, []byte("."))
	if ok && bytes.IndexByte(token, '\n') < 0 && bytes.IndexByte(token, '\r') < 0 {
		payload, err := strictBase64.AppendDecode(make([]byte, 0, strictBase64.DecodedLen(len(rest))), encodedPayload)
		if err == nil {
			if signature, err = base64.RawURLEncoding.AppendDecode(payload[len(payload):], encodedSignature); err == nil {
				return encodedHeader, payload, signature, nil
			}
		}
	}
	return nil, nil, nil, reject(Malformed, "the envelope is not a compact JWS: three parts in base64url without padding, joined by dots")
}

func parseJWSHeader(encoded []byte) (*jwsHeader, *rejection) {
	text, err := strictBase64.AppendDecode(nil, encoded)
	if err != nil {
		return nil, reject(Malformed, "the JWS header is not base64url without padding")
	}
	var c claimReader
	c.collect(text, jwsHeaders)
	header := &jwsHeader{encoded: string(encoded), alg: jose.SignatureAlgorithm(c.name("alg"))}
	if !slices.Contains(jwsAlgorithms, header.alg) {
		c.fail("has alg %s, not EdDSA, Ed25519 or ES256", quote(string(header.alg)))
	}
	header.keyID = c.name("kid")
	c.constant("typ", jwsType)
	if c.ignored != nil {
		c.fail("has the member %s; only alg, kid and typ are allowed", quote(string(c.ignored)))
	}
	if c.err != nil {
		return nil, reject(Malformed, "the JWS header %v", c.err)
	}
	parsed, err := jose.ParseSignedCompact(header.encoded+"..", jwsAlgorithms)
	if err != nil {
		return nil, reject(Malformed, "the JWS header is not valid: %s", quote(err.Error()))
	}
	header.parsed = parsed.Signatures[0]
	return header, nil
}

func readJWSClaims(payload []byte) (Claims, *rejection) {
	var c claimReader
	c.collect(payload, jwsClaims)
	c.constant("profile", jwsVersion)
	claims := Claims{
		Issuer:          c.name("issuer"),
		Caller:          c.name("caller"),
		Recipient:       c.name("recipient"),
		Purpose:         c.name("purpose"),
		ContextProtocol: c.name("contextProtocol"),
		MessageID:       c.name("messageId"),
		Nonce:           c.name("nonce"),
		Digest:          c.digest("payloadDigest", "sha256:"),
	}
	claims.IssuedAt, claims.ValidUntil = c.period("issuedAt", "validUntil")
	if c.err != nil {
		return Claims{}, reject(Malformed, "the JWS payload %v", c.err)
	}
	return claims, nil
}

// signJWS returns the envelope as a JSON string.
func signJWS(c *Claims, key *PrivateKey) ([]byte, error) {
	payload, err := json.Marshal(map[string]string{
		"profile":         jwsVersion,
		"issuer":          c.Issuer,
		"caller":          c.Caller,
		"recipient":       c.Recipient,
		"purpose":         c.Purpose,
		"contextProtocol": c.ContextProtocol,
		"messageId":       c.MessageID,
		"payloadDigest":   "sha256:" + hex.EncodeToString(c.Digest[:]),
		"nonce":           c.Nonce,
		"issuedAt":        formatTime(c.IssuedAt),
		"validUntil":      formatTime(c.ValidUntil),
	}, json.Deterministic(true))
	if err != nil {
		return nil, fmt.Errorf("a claim is not valid text: %w", err)
	}
	if _, problem := readJWSClaims(payload); problem != nil {
		return nil, problem
	}
	signer, err := jose.NewSigner(
		jose.SigningKey{Algorithm: key.public.algorithm.jose(), Key: key.secret},
		new(jose.SignerOptions).WithType(jwsType).WithHeader("kid", key.public.id))
	if err != nil {
		return nil, err
	}
	signed, err := signer.Sign(payload)
	if err != nil {
		return nil, err
	}
	token, err := signed.CompactSerialize()
	if err != nil {
		return nil, err
	}
	if problem := checkEnvelopeSize([]byte(token)); problem != nil {
		return nil, problem
	}
	return []byte(`"` + token + `"`), nil
}
