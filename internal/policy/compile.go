package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/wire"
)

// maxCapacity is the largest whole number that every reader of a JSON record gets right.
const maxCapacity = 1<<53 - 1

// A Policy is a File that was found sound, ready to verify with. It never changes.
type Policy struct {
	// File is a sorted copy of what was compiled.
	File *File
	// Issuers holds every issuer by its id, as envelope.VerifyEvidence takes them.
	Issuers map[string]*envelope.Issuer

	receivers   []*Pinned
	byRecipient map[string]*Pinned
}

// Pinned is one receiver's policy, with its defaults filled in and its issuers' keys at hand.
type Pinned struct {
	envelope.Receiver
	Capacity       uint64
	AcquisitionURL string
}

// Receiver returns the policy of a recipient, or nil if there is none.
func (p *Policy) Receiver(recipient string) *Pinned { return p.byRecipient[recipient] }

// Receivers returns every receiver, sorted by recipient.
func (p *Policy) Receivers() []*Pinned { return slices.Clone(p.receivers) }

// Compile checks a whole policy. An empty one is valid, and accepts nothing.
func Compile(f *File) (*Policy, error) {
	f = f.sorted()
	if err := checkSize(f); err != nil {
		return nil, err
	}
	p := &Policy{
		File:        f,
		Issuers:     make(map[string]*envelope.Issuer, len(f.Issuers)),
		byRecipient: make(map[string]*Pinned, len(f.Receivers)),
	}
	for _, entry := range f.Issuers {
		issuer, err := entry.compile()
		if err != nil {
			return nil, err
		}
		if p.Issuers[entry.ID] != nil {
			return nil, listedTwice(entry)
		}
		p.Issuers[entry.ID] = issuer
	}
	for _, entry := range f.Receivers {
		pinned, err := entry.compile(p.Issuers)
		if err != nil {
			return nil, entry.blame(err)
		}
		if p.byRecipient[entry.Recipient] != nil {
			return nil, listedTwice(entry)
		}
		p.byRecipient[entry.Recipient] = pinned
		p.receivers = append(p.receivers, pinned)
	}
	return p, nil
}

// checkSize bounds what many small files can add up to.
func checkSize(f *File) error {
	stored, err := json.Marshal(f)
	if err == nil && len(stored) > limit.PolicyBytes {
		return &limit.Error{What: "the whole policy, as JSON,", Max: limit.PolicyBytes, Unit: "bytes"}
	}
	return err
}

func listedTwice(e entry) error {
	return fmt.Errorf("the %s %.120q is listed twice", e.kind(), e.name())
}

func (i Issuer) compile() (*envelope.Issuer, error) {
	if err := checkName("the issuer's id", i.ID); err != nil {
		return nil, err
	}
	for _, key := range i.JWKS.Keys {
		if err := cmp.Or(checkName("kid", key.KeyID), checkNames("a key_ops entry", key.Operations)); err != nil {
			return nil, fmt.Errorf("the issuer %.120q: %w", i.ID, err)
		}
	}
	return envelope.NewIssuer(i.ID, i.JWKS.Keys...)
}

func (r Receiver) blame(err error) error {
	return fmt.Errorf("the receiver %.120q: %w", r.Recipient, err)
}

func (r Receiver) compile(issuers map[string]*envelope.Issuer) (*Pinned, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	pinned := &Pinned{
		Recipient:       r.Recipient,
		Profile:         r.Profile,
		Issuers:         make(map[string]*envelope.Issuer, len(r.Issuers)),
		Purposes:        r.Purposes,
		DenyCallers:     make(map[string]bool, len(r.DenyCallers)),
		MaxLifetime:     time.Duration(r.MaxLifetime),
		ContextProtocol: r.ContextProtocol,
		ExtensionURI:    r.ExtensionURI,
		MetadataKey:     r.MetadataKey,
		Capacity:        cmp.Or(r.Capacity, limit.DefaultCapacity),
		AcquisitionURL:  r.AcquisitionURL,
	}
	pinned.SetDefaults()
	for _, id := range r.Issuers {
		issuer := issuers[id]
		if issuer == nil {
			return nil, fmt.Errorf("it pins the issuer %.120q, which the policy does not list under issuers", id)
		}
		if err := issuer.Supports(r.Profile); err != nil {
			return nil, err
		}
		pinned.Issuers[id] = issuer
	}
	for _, caller := range r.DenyCallers {
		pinned.DenyCallers[caller] = true
	}
	return pinned, nil
}

// check finds what is wrong with a receiver whatever the rest of the policy says.
func (r Receiver) check() error {
	if err := cmp.Or(
		checkName("recipient", r.Recipient),
		r.checkProfile(),
		checkNames("an issuer", r.Issuers),
		checkNames("a purpose", r.Purposes),
		checkNames("a denied caller", r.DenyCallers),
		checkOptional("contextProtocol", r.ContextProtocol),
		checkOptional("extensionUri", r.ExtensionURI),
		checkOptional("metadataKey", r.MetadataKey),
		checkOptional("acquisitionUrl", r.AcquisitionURL),
	); err != nil {
		return err
	}
	switch lifetime := time.Duration(r.MaxLifetime); {
	case lifetime > limit.LongestLifetime, lifetime != 0 && lifetime < time.Millisecond:
		return fmt.Errorf("maxLifetime is %s; it must be from 1ms to %s", r.MaxLifetime, Duration(limit.LongestLifetime))
	case r.Capacity > maxCapacity:
		return fmt.Errorf("capacity is %d; it must be at most %d", r.Capacity, maxCapacity)
	case strings.ContainsAny(r.ExtensionURI, ", "):
		return fmt.Errorf("extensionUri %.120q has a comma or a space, so no header could list it", r.ExtensionURI)
	case wire.IsTaintKey([]byte(r.MetadataKey)):
		return fmt.Errorf("metadataKey %q is where taint labels go", r.MetadataKey)
	case r.AcquisitionURL != "" && !isWebURL(r.AcquisitionURL):
		return errors.New("acquisitionUrl must be an http or https URL, with no user name or password")
	}
	return nil
}

func (r Receiver) checkProfile() error {
	switch {
	case r.Profile == envelope.External && len(r.DenyCallers) > 0:
		return errors.New("denyCallers would have no effect: with the external profile the ledger never sees the caller")
	case r.Profile == envelope.External:
		return nil
	case r.Profile != envelope.JWS && r.Profile != envelope.AgentGuild:
		return fmt.Errorf("profile is %.60q; it must be jws, agent-guild or external", r.Profile)
	case len(r.Issuers) == 0:
		return errors.New("issuers is missing or empty; there is no default issuer")
	case len(r.Purposes) == 0:
		return errors.New("purposes is missing or empty")
	}
	return nil
}

func isWebURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && u.User == nil
}

// checkName refuses what no one means to type. Names are compared exactly, so a stray space
// in denyCallers would let the caller through.
func checkName(what, name string) error {
	if err := limit.Name(what, name); err != nil {
		return err
	}
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) || strings.TrimSpace(name) != name {
		return fmt.Errorf("%s, %.120q, has a control character, bad UTF-8, or a space at one end", what, name)
	}
	return nil
}

func checkOptional(what, name string) error {
	if name == "" {
		return nil
	}
	return checkName(what, name)
}

func checkNames(what string, names []string) error {
	for _, name := range names {
		if err := checkName(what, name); err != nil {
			return err
		}
	}
	return nil
}
