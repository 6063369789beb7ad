package issuer

import (
	"encoding/hex"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/limit"
)

// protocol names the exchange that docs/spec/authorization-envelope.md gives for delegated issuers.
const protocol = "a2a-envelope-issuer/v1"

// maxBodyBytes bounds requests, answers and descriptions alike.
const maxBodyBytes = 4 * limit.EnvelopeBytes

const digestPrefix = "sha256:"

type description struct {
	Protocol       string             `json:"protocol"`
	Issuer         string             `json:"issuer"`
	Profiles       []envelope.Profile `json:"profiles"`
	Authentication string             `json:"authentication"`
	Instructions   string             `json:"instructions"`
	JWKS           keySet             `json:"jwks"`
}

type keySet struct {
	Keys []envelope.JWK `json:"keys"`
}

type wireRequest struct {
	Profile         envelope.Profile `json:"profile,omitzero"`
	ContextProtocol string           `json:"contextProtocol,omitzero"`
	Recipient       string           `json:"recipient"`
	Purpose         string           `json:"purpose"`
	MessageID       string           `json:"messageId"`
	PayloadDigest   string           `json:"payloadDigest"`
	LifetimeSeconds uint32           `json:"lifetimeSeconds,omitzero"`
}

type answer struct {
	Envelope jsontext.Value `json:"envelope,omitzero"`
	Error    string         `json:"error,omitzero"`
}

func encodeRequest(r Request) (wireRequest, error) {
	if r.Lifetime != 0 && (r.Lifetime < time.Second || r.Lifetime > limit.LongestLifetime) {
		return wireRequest{}, fmt.Errorf("the lifetime %s is not between 1s and %s", r.Lifetime, limit.LongestLifetime)
	}
	return wireRequest{
		Profile: r.Profile, ContextProtocol: r.ContextProtocol, Recipient: r.Recipient, Purpose: r.Purpose,
		MessageID: r.MessageID, PayloadDigest: digestPrefix + hex.EncodeToString(r.Digest[:]),
		LifetimeSeconds: uint32(r.Lifetime / time.Second),
	}, nil
}

func (w wireRequest) decode() (Request, error) {
	r := Request{
		Profile: w.Profile, ContextProtocol: w.ContextProtocol, Recipient: w.Recipient, Purpose: w.Purpose,
		MessageID: w.MessageID, Lifetime: time.Duration(w.LifetimeSeconds) * time.Second,
	}
	digits, prefixed := strings.CutPrefix(w.PayloadDigest, digestPrefix)
	digest, err := hex.DecodeString(digits)
	if !prefixed || err != nil || len(digest) != len(r.Digest) {
		return r, errors.New("payloadDigest is not sha256:<64 hex digits>")
	}
	r.Digest = [32]byte(digest)
	return r, errors.Join(limit.Name("recipient", r.Recipient), limit.Name("purpose", r.Purpose), limit.Name("messageId", r.MessageID))
}

// Error is a delegated issuer's reason for giving no envelope.
type Error struct {
	// Status is the HTTP status: 400 for a bad request, 401 for an unknown caller, and 403 for a
	// request outside the caller's grant.
	Status int
	Detail string
}

func (e *Error) Error() string {
	return fmt.Sprintf("the issuer answered %d: %q", e.Status, e.Detail)
}
