package envelope

import (
	"bytes"
	"crypto/sha256"
	"encoding/json/jsontext"
	"errors"
	"fmt"

	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/wire"
)

// A message is the wire JSON of an A2A Message, and what one pass over it found.
type message struct {
	text     []byte
	id       []byte
	envelope wire.Span // the value of the envelope's entry
	entry    wire.Span // that entry with its name
	metadata wire.Span // the metadata member with its name
	// bare is set when the metadata member holds nothing but, perhaps, the envelope.
	bare    bool
	labels  wire.Labels
	scalars []wire.Span
}

func checkSize(text []byte) error {
	if len(text) > limit.MessageBytes {
		return &limit.Error{What: "the message", Max: limit.MessageBytes, Unit: "bytes"}
	}
	return nil
}

// scan checks that a message has exactly one reading, and finds its parts.
func scan(text []byte, metadataKey string) (message, error) {
	m := message{text: text}
	if err := checkSize(text); err != nil {
		return m, err
	}
	r := wire.NewReader(text, wire.Signed)
	isObject := r.Enter('{')
	for isObject && r.More() {
		start := r.Start()
		switch name := r.Name(); string(name) {
		case "messageId":
			m.id, _ = r.Text()
		case "metadata":
			m.scanMetadata(r, name, metadataKey)
			m.metadata = wire.Span{Start: start, End: r.End()}
		default:
			m.labels.Member(r, name)
		}
	}
	m.scalars = r.Scalars()
	switch err := r.Close(); {
	case isLimit(err):
		return m, err
	case err != nil:
		return m, fmt.Errorf("the message %w", err)
	case !isObject:
		return m, errors.New("the message is not a JSON object")
	}
	return m, nil
}

func (m *message) scanMetadata(r *wire.Reader, name []byte, metadataKey string) {
	kind := r.Kind()
	m.bare = kind == '{' || kind == 'n'
	if kind != '{' {
		m.labels.Member(r, name)
		return
	}
	for r.Enter('{'); r.More(); {
		start := r.Start()
		if key := r.Name(); string(key) == metadataKey {
			m.envelope = r.Value()
			m.entry = wire.Span{Start: start, End: r.End()}
		} else {
			m.bare = false
			m.labels.Entry(r, key)
		}
	}
}

func isLimit(err error) bool {
	_, ok := errors.AsType[*limit.Error](err)
	return ok
}

// predicate words a Reader's error so that it reads on from the name of any text.
func predicate(err error) string {
	if over, ok := errors.AsType[*limit.Error](err); ok {
		return fmt.Sprintf("is over the limit of %d %s", over.Max, over.Unit)
	}
	return err.Error()
}

func (m *message) checkID() error {
	return limit.Name("the message's messageId string", string(m.id))
}

// canonical returns the bytes that our signer hashes.
func (m *message) canonical() ([]byte, error) {
	if m.bare {
		return m.canonicalWithout(m.metadata)
	}
	return m.canonicalWithout(m.entry)
}

func (m *message) canonicalWithout(member wire.Span) ([]byte, error) {
	if !member.Empty() {
		member = member.WithComma(m.text)
	}
	canonical, err := wire.Canonical(m.text, wire.Span{End: len(m.text)}, member, m.scalars)
	if err != nil {
		return nil, fmt.Errorf("the message %w", err)
	}
	return canonical, nil
}

func hashed(canonical []byte, err error) ([32]byte, error) {
	if err != nil {
		return [32]byte{}, err
	}
	return sha256.Sum256(canonical), nil
}

// checkDigest compares the message with a signed digest. When the envelope is the only entry,
// nobody can tell whether the signer saw empty metadata or none, so both match.
func (m *message) checkDigest(signed [32]byte) *rejection {
	digest, err := hashed(m.canonical())
	if err != nil {
		return reject(Malformed, "%v", err)
	}
	if digest == signed {
		return nil
	}
	if m.bare {
		if other, err := hashed(m.canonicalWithout(m.entry)); err == nil && other == signed {
			return nil
		}
	}
	return reject(PayloadMismatch, "the envelope was signed for the digest sha256:%x, but this message has sha256:%x; "+
		"it changed after signing, or the signer did not hash the RFC 8785 form of what it sent", signed, digest)
}

// Canonical returns the bytes that a digest is taken over: the RFC 8785 form of the message
// without the entry metadata[metadataKey], and without metadata if nothing else is in it.
func Canonical(message []byte, metadataKey string) ([]byte, error) {
	m, err := scan(message, metadataKey)
	if err != nil {
		return nil, err
	}
	return m.canonical()
}

// Digest returns the SHA-256 of the message's [Canonical] bytes. It is the same before and after
// an envelope is attached.
func Digest(message []byte, metadataKey string) ([32]byte, error) {
	return hashed(Canonical(message, metadataKey))
}

// MessageID returns the message's messageId.
func MessageID(message []byte) (string, error) {
	m, err := scan(message, "")
	if err != nil {
		return "", err
	}
	return string(m.id), m.checkID()
}

// Extract returns the JSON value of the message's envelope, unverified, or nil if it has none.
func Extract(message []byte, metadataKey string) ([]byte, error) {
	m, err := scan(message, metadataKey)
	if err != nil || m.envelope.Empty() {
		return nil, err
	}
	return bytes.Clone(m.envelope.In(message)), nil
}

// Attach returns a copy of the message with an envelope under metadata[metadataKey], in place of
// any that was there. The envelope is a JSON value, as [Signer.Sign] returns it. Every other byte
// of the message is kept.
func Attach(message []byte, metadataKey string, envelope []byte) ([]byte, error) {
	if !jsontext.Value(envelope).IsValid() {
		return nil, errors.New("the envelope is not a JSON value; a compact JWS goes in as a JSON string")
	}
	if err := checkSize(message); err != nil {
		return nil, err
	}
	attached, err := wire.SetMetadata(message, metadataKey, func([]byte) []byte { return envelope })
	if err != nil {
		return nil, fmt.Errorf("the message %s", predicate(err))
	}
	if err := checkSize(attached); err != nil {
		return nil, err
	}
	return attached, nil
}
