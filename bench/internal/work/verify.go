package work

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/gowebpki/jcs"

	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

// Verifier is what a receiver runs before it turns to a store that cannot verify. It returns the
// key to spend, and the envelope to store under it.
type Verifier func(r client.Request) (key string, evidence []byte, err error)

// Ours verifies the sender's messages with the envelope package, as the ledger does.
func (s *Sender) Ours() (Verifier, error) {
	compiled, err := policy.Compile(new(s.Policy()))
	if err != nil {
		return nil, err
	}
	receiver := compiled.Receiver(s.Recipient)
	return func(r client.Request) (string, []byte, error) {
		v, err := receiver.Verify(r.Message, r.Extensions, "")
		if err != nil {
			return "", nil, err
		}
		if v.Outcome != envelope.Authorized {
			return "", nil, fmt.Errorf("%s: %s", v.Outcome, v.Detail)
		}
		c := &v.Claims
		if reason := envelope.CheckTime(c.IssuedAt, c.ValidUntil, time.Now(), receiver.MaxLifetime); reason != "" {
			return "", nil, errors.New(string(reason))
		}
		return replayKey(c.Issuer, c.Caller, c.Recipient, c.Nonce), v.Envelope, nil
	}, nil
}

type plainClaims struct {
	Profile         string    `json:"profile"`
	Issuer          string    `json:"issuer"`
	Caller          string    `json:"caller"`
	Recipient       string    `json:"recipient"`
	Purpose         string    `json:"purpose"`
	ContextProtocol string    `json:"contextProtocol"`
	MessageID       string    `json:"messageId"`
	PayloadDigest   string    `json:"payloadDigest"`
	Nonce           string    `json:"nonce"`
	IssuedAt        time.Time `json:"issuedAt"`
	ValidUntil      time.Time `json:"validUntil"`
}

// Plain verifies the sender's Ed25519 jws messages as a careful user would, with encoding/json,
// go-jose and gowebpki/jcs.
func (s *Sender) Plain() Verifier {
	names, public := envelope.JWS.Defaults(), s.secret.Public()
	return func(r client.Request) (string, []byte, error) {
		if !envelope.Activated(r.Extensions, names.ExtensionURI) {
			return "", nil, errors.New("the extension is not activated")
		}
		token, messageID, digest, err := takeApart(r.Message, names.MetadataKey)
		if err != nil {
			return "", nil, err
		}
		signed, err := jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{jose.EdDSA})
		if err != nil {
			return "", nil, err
		}
		if h := signed.Signatures[0].Protected; h.KeyID != keyID || h.ExtraHeaders[jose.HeaderType] != "a2a-envelope+jws" {
			return "", nil, errors.New("wrong kid or typ")
		}
		payload, err := signed.Verify(public)
		if err != nil {
			return "", nil, err
		}
		var c plainClaims
		if err := json.Unmarshal(payload, &c); err != nil {
			return "", nil, err
		}
		switch now := time.Now(); {
		case c.Profile != "jws/v1" || c.ContextProtocol != names.ContextProtocol || c.Caller == "" || c.Nonce == "":
			return "", nil, errors.New("malformed claims")
		case c.Issuer != s.Signer.Issuer || c.Recipient != s.Recipient || c.Purpose != Purpose:
			return "", nil, errors.New("wrong issuer, recipient or purpose")
		case c.MessageID != messageID || c.PayloadDigest != digest:
			return "", nil, errors.New("the envelope is for another message")
		case !c.ValidUntil.After(now) || c.IssuedAt.After(now.Add(limit.ClockSkew)) || c.ValidUntil.Sub(c.IssuedAt) > s.Lifetime:
			return "", nil, errors.New("the envelope is not valid now")
		}
		return replayKey(c.Issuer, c.Caller, c.Recipient, c.Nonce), []byte(token), nil
	}
}

// takeApart cuts the envelope out of a message, and digests the rest.
func takeApart(message []byte, metadataKey string) (token, messageID, digest string, err error) {
	var members, metadata map[string]json.RawMessage
	if err := errors.Join(
		json.Unmarshal(message, &members),
		json.Unmarshal(members["messageId"], &messageID),
		json.Unmarshal(members["metadata"], &metadata),
		json.Unmarshal(metadata[metadataKey], &token),
	); err != nil {
		return "", "", "", err
	}
	delete(metadata, metadataKey)
	delete(members, "metadata")
	if len(metadata) > 0 {
		if members["metadata"], err = json.Marshal(metadata); err != nil {
			return "", "", "", err
		}
	}
	rest, err := json.Marshal(members)
	if err != nil {
		return "", "", "", err
	}
	canonical, err := jcs.Transform(rest)
	sum := sha256.Sum256(canonical)
	return token, messageID, "sha256:" + hex.EncodeToString(sum[:]), err
}

// replayKey is as short as the ledger's own: 128 bits.
func replayKey(parts ...string) string {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}
