package envelope

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/gowebpki/jcs"

	"github.com/replay-ledger/ledgerd/envelope/internal/edtable"
	"github.com/replay-ledger/ledgerd/internal/wire"
)

const (
	guildType     = "AgentGuildMachineEnvelope"
	guildProtocol = "agent-guild/machine-envelope/v1"
	guildSuite    = "eddsa-jcs-2022"
)

var guildMembers = []string{
	"type", "protocol", "version", "verification", "verification.suite",
	"issuer", "issued_at", "valid_until", "sender", "sender.did",
	"message", "message.kind", "message.recipient", "message.nonce", "message.payload_sha256",
	"message.context", "message.context.protocol", "message.context.message_id",
	"proof", "envelope_sha256",
}

// A guildEnvelope is a well-formed Agent Guild envelope.
type guildEnvelope struct {
	opened
	proof    [ed25519.SignatureSize]byte
	checksum [32]byte
	// summed is what the checksum covers, and proven what the proof covers.
	summed, proven []byte
}

func openGuild(text []byte, value wire.Span, scalars []wire.Span, issuers map[string]*Issuer, group *edtable.Group) (opened, *rejection) {
	if problem := checkEnvelopeSize(value.In(text)); problem != nil {
		return opened{}, problem
	}
	canonical, err := wire.Canonical(text, value, wire.Span{}, scalars)
	if err != nil {
		return opened{}, reject(Malformed, "the envelope %v", err)
	}
	e, problem := readGuild(canonical)
	if problem != nil {
		return opened{}, problem
	}
	issuer := issuers[e.claims.Issuer]
	if issuer == nil {
		return opened{}, untrusted(e.claims.Issuer, issuers)
	}
	if err := issuer.Supports(AgentGuild); err != nil {
		return opened{}, reject(UntrustedIssuer, "%v", err)
	}
	e.key = issuer.keys[0]
	if !e.key.ed25519.Verify(e.proven, e.proof[:], group) {
		return opened{}, e.key.badSignature(issuer)
	}
	// This comes after the signature, so that an altered envelope is called that.
	if sum := sha256.Sum256(e.summed); sum != e.checksum {
		return opened{}, reject(Malformed, "the envelope has envelope_sha256 %x, but hashes to %x", e.checksum, sum)
	}
	return e.opened, nil
}

func readGuild(canonical []byte) (e guildEnvelope, problem *rejection) {
	if problem := checkEnvelopeSize(canonical); problem != nil {
		return e, problem
	}
	var c claimReader
	c.collect(canonical, guildMembers)
	c.constant("type", guildType)
	c.constant("protocol", guildProtocol)
	c.constant("verification.suite", guildSuite)
	if version := c.literal("version"); version != "1" {
		c.fail("has version %s, not the number 1", quote(version))
	}
	e.evidence = canonical
	e.claims = Claims{
		Issuer:          c.name("issuer"),
		Caller:          c.name("sender.did"),
		Recipient:       c.name("message.recipient"),
		Purpose:         c.name("message.kind"),
		ContextProtocol: c.name("message.context.protocol"),
		MessageID:       c.name("message.context.message_id"),
		Nonce:           c.name("message.nonce"),
		Digest:          c.digest("message.payload_sha256", ""),
	}
	e.claims.IssuedAt, e.claims.ValidUntil = c.period("issued_at", "valid_until")
	e.widerContext = c.member("message.context").children != 2
	e.checksum = c.digest("envelope_sha256", "")
	if !decodeHex(e.proof[:], c.name("proof")) {
		c.fail("has a proof that is not 128 hex digits")
	}
	if c.err != nil {
		return e, reject(Malformed, "the envelope %v", c.err)
	}

	// Canonical JSON stays canonical when a member is cut out. The checksum sorts before the
	// proof, and neither is the last member, so the two cuts do not meet at one comma.
	checksum := c.member("envelope_sha256").whole.WithComma(canonical)
	proof := c.member("proof").whole.WithComma(canonical)
	e.summed = checksum.Replace(canonical, nil)
	cut := checksum.End - checksum.Start
	e.proven = wire.Span{Start: proof.Start - cut, End: proof.End - cut}.Replace(e.summed, nil)
	return e, nil
}

// signGuild returns the envelope as canonical JSON.
func signGuild(c *Claims, key *PrivateKey) ([]byte, error) {
	secret, ok := key.secret.(ed25519.PrivateKey)
	if !ok {
		return nil, errors.New("the agent-guild profile takes only Ed25519 keys")
	}
	if did := key.public.DID(); c.Issuer != did {
		return nil, fmt.Errorf("an agent-guild issuer is named for its key: %s, not %s", did, quote(c.Issuer))
	}
	members := map[string]any{
		"type":         guildType,
		"protocol":     guildProtocol,
		"version":      1,
		"verification": map[string]any{"suite": guildSuite},
		"id":           "urn:sha256:" + hashFields(c.Issuer, c.Caller, c.Recipient, c.Nonce),
		"issuer":       c.Issuer,
		"issued_at":    formatTime(c.IssuedAt),
		"valid_until":  formatTime(c.ValidUntil),
		"sender":       map[string]any{"did": c.Caller},
		"message": map[string]any{
			"kind":           c.Purpose,
			"recipient":      c.Recipient,
			"nonce":          c.Nonce,
			"payload_sha256": hex.EncodeToString(c.Digest[:]),
			"context":        map[string]any{"protocol": c.ContextProtocol, "message_id": c.MessageID},
		},
	}
	envelope, err := sealGuild(members, secret)
	if err != nil {
		return nil, fmt.Errorf("a claim is not valid text: %w", err)
	}
	if _, problem := readGuild(envelope); problem != nil {
		return nil, problem
	}
	return envelope, nil
}

// sealGuild adds the proof and then the checksum, each over all that came before.
func sealGuild(members map[string]any, secret ed25519.PrivateKey) ([]byte, error) {
	canonical := func() ([]byte, error) {
		text, err := json.Marshal(members)
		if err != nil {
			return nil, err
		}
		return jcs.Transform(text)
	}
	proven, err := canonical()
	if err != nil {
		return nil, err
	}
	members["proof"] = hex.EncodeToString(ed25519.Sign(secret, proven))
	checksum, err := hashed(canonical())
	if err != nil {
		return nil, err
	}
	members["envelope_sha256"] = hex.EncodeToString(checksum[:])
	return canonical()
}
