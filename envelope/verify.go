package envelope

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/replay-ledger/ledgerd/envelope/internal/edtable"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/wire"
)

// A Receiver is what one recipient accepts. It must not change once it is in use.
type Receiver struct {
	Recipient string
	Profile   Profile
	// Issuers holds the pinned issuers by their ids.
	Issuers     map[string]*Issuer
	Purposes    []string
	DenyCallers map[string]bool
	MaxLifetime time.Duration

	ContextProtocol string
	ExtensionURI    string
	MetadataKey     string
}

// SetDefaults fills in the lifetime and the profile's names where they are not set.
func (r *Receiver) SetDefaults() {
	defaults := r.Profile.Defaults()
	r.MaxLifetime = cmp.Or(r.MaxLifetime, limit.DefaultLifetime)
	r.ContextProtocol = cmp.Or(r.ContextProtocol, defaults.ContextProtocol)
	r.ExtensionURI = cmp.Or(r.ExtensionURI, defaults.ExtensionURI)
	r.MetadataKey = cmp.Or(r.MetadataKey, defaults.MetadataKey)
}

// Verify judges the wire JSON of a message, given the lines of the request's A2A-Extensions
// header. A purpose other than "" demands that one. It is safe for concurrent use.
//
// The only error is a limit error, for a message that is too big or too deep. Everything else
// is a verdict. [CheckTime] and the ledger's replay check remain to be done.
func (r *Receiver) Verify(message []byte, extensions []string, purpose string) (Verdict, error) {
	return r.verify(message, extensions, purpose, nil)
}

// A Verification holds the arguments of one [Receiver.Verify], and then its results.
type Verification struct {
	Receiver   *Receiver
	Message    []byte
	Extensions []string
	Purpose    string

	Verdict Verdict
	Err     error
}

// VerifyAll gives each verification the results that [Receiver.Verify] would, in less time.
func VerifyAll(all []Verification) {
	edtable.Together(func(group *edtable.Group) {
		for i := range all {
			v := &all[i]
			v.Verdict, v.Err = v.Receiver.verify(v.Message, v.Extensions, v.Purpose, group)
		}
	})
}

func (r *Receiver) verify(message []byte, extensions []string, purpose string, group *edtable.Group) (Verdict, error) {
	if err := checkSize(message); err != nil {
		return Verdict{}, err
	}
	if r.Profile != JWS && r.Profile != AgentGuild {
		return Verdict{}.rejected(reject(Malformed, "the receiver has the profile %q, whose envelopes are not verified here", r.Profile)), nil
	}
	if !Activated(extensions, r.ExtensionURI) {
		return Verdict{Outcome: ExtensionRequired, Detail: fmt.Sprintf("the A2A-Extensions header must list %s; it has %s",
			quote(r.ExtensionURI), quoteList(extensions))}, nil
	}
	m, err := scan(message, r.MetadataKey)
	switch {
	case isLimit(err):
		return Verdict{}, err
	case err != nil:
		return Verdict{}.rejected(reject(Malformed, "%v", err)), nil
	case m.envelope.Empty():
		return Verdict{Outcome: EnvelopeRequired, Detail: "the message's metadata has no entry " + quote(r.MetadataKey)}, nil
	}
	if err := m.checkID(); err != nil {
		return Verdict{}.rejected(reject(Malformed, "%v", err)), nil
	}

	signed, problem := r.open(&m, group)
	if problem != nil {
		return Verdict{}.rejected(problem), nil
	}
	verdict := Verdict{
		Outcome:       Authorized,
		Signed:        true,
		Claims:        signed.claims,
		Envelope:      signed.evidence,
		KeyThumbprint: signed.key.thumbprint,
		Labels:        m.labels.Sorted(),
	}
	if problem := r.match(&signed, &m, purpose); problem != nil {
		return verdict.rejected(problem), nil
	}
	return verdict, nil
}

func (v Verdict) rejected(problem *rejection) Verdict {
	v.Outcome, v.Reason, v.Detail = EnvelopeRejected, problem.reason, problem.detail
	return v
}

// An opened envelope is well formed, and signed by a pinned key.
type opened struct {
	claims   Claims
	evidence []byte
	key      *Key
	// widerContext is set when the issuer bound more than a protocol and a messageId. That is a
	// condition which we cannot check.
	widerContext bool
}

// open verifies a message's envelope.
func (r *Receiver) open(m *message, group *edtable.Group) (opened, *rejection) {
	literal := m.envelope.In(m.text)
	switch {
	case r.Profile == JWS && literal[0] == '"':
		return openJWS(wire.Unquote(literal), r.Issuers, group)
	case r.Profile == JWS:
		return opened{}, reject(Malformed, "the envelope is not a string; the jws profile takes a compact JWS")
	case literal[0] != '{':
		return opened{}, reject(Malformed, "the envelope is not an object, as the agent-guild profile requires")
	}
	return openGuild(m.text, m.envelope, m.scalars, r.Issuers, group)
}

func checkEnvelopeSize(envelope []byte) *rejection {
	if len(envelope) > limit.EnvelopeBytes {
		return reject(Malformed, "%v", &limit.Error{What: "the envelope", Max: limit.EnvelopeBytes, Unit: "bytes"})
	}
	return nil
}

func untrusted(id string, issuers map[string]*Issuer) *rejection {
	return reject(UntrustedIssuer, "the envelope's issuer %s is not pinned; the pinned issuers are %s",
		quote(id), quoteList(slices.Sorted(maps.Keys(issuers))))
}

// match holds signed claims against the receiver and the message.
func (r *Receiver) match(signed *opened, m *message, purpose string) *rejection {
	differ := func(reason Reason, format, got, want string) *rejection {
		got, want = quoteBoth(got, want)
		return reject(reason, format, got, want)
	}
	c := &signed.claims
	switch {
	case c.Recipient != r.Recipient:
		return differ(WrongRecipient, "the envelope is for the recipient %s, not %s", c.Recipient, r.Recipient)
	case !slices.Contains(r.Purposes, c.Purpose):
		return reject(WrongPurpose, "the envelope is for the purpose %s; the receiver accepts %s", quote(c.Purpose), quoteList(r.Purposes))
	case purpose != "" && c.Purpose != purpose:
		return differ(WrongPurpose, "the envelope is for the purpose %s, but this call demands %s", c.Purpose, purpose)
	case r.DenyCallers[c.Caller]:
		return reject(CallerDenied, "the receiver's policy denies the caller %s", quote(c.Caller))
	case c.ContextProtocol != r.ContextProtocol:
		return differ(WrongContext, "the envelope has the context protocol %s, not %s", c.ContextProtocol, r.ContextProtocol)
	case signed.widerContext:
		return reject(WrongContext, "the envelope's message.context has members other than protocol and message_id")
	case c.MessageID != string(m.id):
		return differ(WrongMessageID, "the envelope is for the messageId %s, but the message has %s", c.MessageID, string(m.id))
	}
	if problem := m.checkDigest(c.Digest); problem != nil {
		return problem
	}
	if c.ValidUntil.After(c.IssuedAt.Add(r.MaxLifetime)) {
		return reject(LifetimeTooLong, "the envelope runs from %s to %s; the receiver's maxLifetime is %s",
			formatTime(c.IssuedAt), formatTime(c.ValidUntil), r.MaxLifetime)
	}
	return nil
}

// VerifyEvidence checks the signature of an envelope that a [Verdict] or a provenance record
// holds, in either profile, against issuers by their ids. It returns what was signed and the key
// that signed it. It needs neither the message nor a clock.
func VerifyEvidence(evidence []byte, issuers map[string]*Issuer) (Claims, *Key, error) {
	signed, problem := openEvidence(evidence, issuers)
	if problem != nil {
		return Claims{}, nil, fmt.Errorf("%s: %s", problem.reason, problem.detail)
	}
	return signed.claims, signed.key, nil
}

func openEvidence(evidence []byte, issuers map[string]*Issuer) (opened, *rejection) {
	if !bytes.HasPrefix(evidence, []byte("{")) {
		return openJWS(evidence, issuers, nil)
	}
	r := wire.NewReader(evidence, wire.Signed)
	value := r.Value()
	if err := r.Close(); err != nil {
		return opened{}, reject(Malformed, "the envelope %s", predicate(err))
	}
	return openGuild(evidence, value, nil, issuers, nil)
}

// CheckMessage returns nil if the claims' digest is that of this message.
func (c *Claims) CheckMessage(message []byte, metadataKey string) error {
	m, err := scan(message, metadataKey)
	if err != nil {
		return err
	}
	if problem := m.checkDigest(c.Digest); problem != nil {
		return problem
	}
	return nil
}
