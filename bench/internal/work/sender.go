package work

import (
	"crypto/ed25519"
	"fmt"
	"strings"
	"time"

	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

// What every envelope says.
const (
	Purpose = "place-order"
	Caller  = "agent://buyer"
	// Lifetime outlasts any run, so that nothing expires unless a command means it to.
	Lifetime = 2 * time.Hour
	// MessageBytes is the usual size of a message, with its envelope.
	MessageBytes = 1200
	// Capacity is far more keys than any run leaves.
	Capacity = 1 << 31

	keyID = "k1"
)

// Sender signs numbered messages for one receiver. Its exported members may be changed until it
// is first used.
type Sender struct {
	Recipient string
	Lifetime  time.Duration
	// Bytes is the size of a signed message, unless the envelope alone needs more.
	Bytes int
	// Structured fills a message with small JSON objects instead of prose.
	Structured bool
	IDs        Names
	Signer     *envelope.Signer

	// secret is set for Ed25519.
	secret        ed25519.PrivateKey
	envelopeBytes int
}

// NewUsualSender signs jws envelopes with Ed25519.
func NewUsualSender() (*Sender, error) { return NewSender(envelope.JWS, envelope.Ed25519) }

// NewSender makes an issuer with a new key, for a receiver of its own.
func NewSender(profile envelope.Profile, algorithm envelope.Algorithm) (*Sender, error) {
	s := &Sender{Lifetime: Lifetime, Bytes: MessageBytes, IDs: NewNames(), Signer: &envelope.Signer{Profile: profile}}
	name := NewNames().Key(0)[:8]
	s.Recipient = "https://bench-" + name + ".example/a2a"
	var err error
	if algorithm != envelope.Ed25519 {
		s.Signer.Key, err = envelope.GenerateKey(algorithm, keyID)
	} else if _, s.secret, err = ed25519.GenerateKey(nil); err == nil {
		s.Signer.Key, err = envelope.NewPrivateKey(s.secret, keyID)
	}
	if err != nil {
		return nil, err
	}
	s.Signer.Issuer = "https://issuer-" + name + ".example"
	if profile == envelope.AgentGuild {
		s.Signer.Issuer = s.Signer.Key.Public().DID()
	}
	sample, err := s.Sign(0)
	s.envelopeBytes = len(sample) - len(s.Unsigned(0))
	return s, err
}

// Policy has the receiver that accepts this sender's messages.
func (s *Sender) Policy() policy.File {
	issuer := policy.Issuer{ID: s.Signer.Issuer}
	if s.Signer.Profile == envelope.JWS {
		issuer.JWKS.Keys = []envelope.JWK{s.Signer.Key.Public().JWK()}
	}
	return policy.File{Issuers: []policy.Issuer{issuer}, Receivers: []policy.Receiver{{
		Recipient: s.Recipient, Profile: s.Signer.Profile, Issuers: []string{issuer.ID}, Purposes: []string{Purpose},
		MaxLifetime: policy.Duration(s.Lifetime), Capacity: Capacity,
	}}}
}

// External is the policy of a receiver that calls Consume.
func External(recipient string) policy.File {
	return policy.File{Receivers: []policy.Receiver{{
		Recipient: recipient, Profile: envelope.External, MaxLifetime: policy.Duration(Lifetime), Capacity: Capacity,
	}}}
}

// Unsigned returns the A2A message numbered i, with room left for its envelope.
func (s *Sender) Unsigned(i uint64) []byte {
	const (
		prose = "Please send the usual order to the warehouse on Dock Road. "
		item  = `{"sku":"A-1042","quantity":3,"price":19.95},`
		frame = `{"messageId":%q,"role":"ROLE_USER","parts":[{"text":"%s"},{"data":{"order":%d,"items":[%s{"sku":"B-7","quantity":1}]}}]}`
	)
	id := s.IDs.UUID(i)
	room, items := max(s.Bytes-s.envelopeBytes-len(fmt.Sprintf(frame, id, "", i, "")), 0), ""
	if s.Structured {
		items, room = strings.Repeat(item, room/len(item)), room%len(item)
	}
	return fmt.Appendf(nil, frame, id, strings.Repeat(prose, room/len(prose)+1)[:room], i, items)
}

// Sign returns the message numbered i, with a new envelope.
func (s *Sender) Sign(i uint64) ([]byte, error) {
	now := time.Now().Truncate(time.Second)
	return s.Signer.SignMessage(s.Unsigned(i), "", envelope.Claims{
		Caller: Caller, Recipient: s.Recipient, Purpose: Purpose, IssuedAt: now, ValidUntil: now.Add(s.Lifetime),
	})
}

// Request is what the receiver of a signed message asks the ledger.
func (s *Sender) Request(message []byte) client.Request {
	return client.Request{Recipient: s.Recipient, Message: message, Extensions: []string{s.Signer.Profile.Defaults().ExtensionURI}}
}

// Forger returns a sender that has this one's names, and another key.
func (s *Sender) Forger() (*Sender, error) {
	key, err := envelope.GenerateKey(s.Signer.Key.Public().Algorithm(), keyID)
	forger := *s
	forger.secret, forger.Signer = nil, &envelope.Signer{Key: key, Issuer: s.Signer.Issuer, Profile: s.Signer.Profile}
	return &forger, err
}
