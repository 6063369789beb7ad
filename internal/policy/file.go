// Package policy reads, merges and checks the policy file, which says whose envelopes each
// receiver accepts. It uses no clock, disk or network.
package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/replay-ledger/ledgerd/envelope"
)

// A File is a policy as it was written, with no defaults filled in. Those that this package
// returns are sorted throughout, so that equal policies encode to equal JSON.
type File struct {
	Issuers   []Issuer   `json:"issuers,omitempty" yaml:"issuers"`
	Receivers []Receiver `json:"receivers,omitempty" yaml:"receivers"`
}

// An Issuer is a signer of envelopes. One whose ID is a did:key has no JWKS.
type Issuer struct {
	ID   string `json:"id" yaml:"id"`
	JWKS JWKS   `json:"jwks,omitzero" yaml:"jwks,omitempty"`
}

// A JWKS is a set of public keys.
type JWKS struct {
	Keys []envelope.JWK `json:"keys" yaml:"keys"`
}

// A Receiver says what one recipient accepts. A zero member means the default.
type Receiver struct {
	Recipient       string           `json:"recipient" yaml:"recipient"`
	Profile         envelope.Profile `json:"profile" yaml:"profile"`
	Issuers         []string         `json:"issuers,omitempty" yaml:"issuers,omitempty"`
	Purposes        []string         `json:"purposes,omitempty" yaml:"purposes,omitempty"`
	MaxLifetime     Duration         `json:"maxLifetime,omitempty" yaml:"maxLifetime,omitempty"`
	Capacity        uint64           `json:"capacity,omitempty" yaml:"capacity,omitempty"`
	DenyCallers     []string         `json:"denyCallers,omitempty" yaml:"denyCallers,omitempty"`
	ContextProtocol string           `json:"contextProtocol,omitempty" yaml:"contextProtocol,omitempty"`
	ExtensionURI    string           `json:"extensionUri,omitempty" yaml:"extensionUri,omitempty"`
	MetadataKey     string           `json:"metadataKey,omitempty" yaml:"metadataKey,omitempty"`
	AcquisitionURL  string           `json:"acquisitionUrl,omitempty" yaml:"acquisitionUrl,omitempty"`
}

// A Duration is written as "90s", "15m" or "168h".
type Duration time.Duration

// String leaves out the zero minutes and seconds that time.Duration prints.
func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%.60q is not a positive duration in s, m or h, such as 90s, 15m or 168h", text)
	}
	*d = Duration(parsed)
	return nil
}

// YAML returns the file in the form that Parse takes.
func (f *File) YAML() []byte {
	text, err := yaml.Dump(f.sorted(), yaml.WithV3Defaults(), yaml.WithIndent(2), yaml.WithLineWidth(-1))
	if err != nil {
		panic(err) // a File is only strings, numbers and lists
	}
	return text
}

// sorted returns a deep copy in the one order. A nil File counts as empty. Entries that share a
// name are all kept, for Compile to refuse.
func (f *File) sorted() *File {
	out := new(File)
	if f == nil {
		return out
	}
	for _, issuer := range f.Issuers {
		keys := slices.SortedStableFunc(slices.Values(issuer.JWKS.Keys), func(a, b envelope.JWK) int { return cmp.Compare(a.KeyID, b.KeyID) })
		for i := range keys {
			keys[i].Operations = sortedSet(keys[i].Operations)
		}
		out.Issuers = append(out.Issuers, Issuer{issuer.ID, JWKS{keys}})
	}
	for _, r := range f.Receivers {
		r.Issuers, r.Purposes, r.DenyCallers = sortedSet(r.Issuers), sortedSet(r.Purposes), sortedSet(r.DenyCallers)
		out.Receivers = append(out.Receivers, r)
	}
	sortByName(out.Issuers)
	sortByName(out.Receivers)
	return out
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// An entry is an Issuer or a Receiver.
type entry interface {
	kind() string
	name() string
}

func (Issuer) kind() string     { return "issuer" }
func (i Issuer) name() string   { return i.ID }
func (Receiver) kind() string   { return "receiver" }
func (r Receiver) name() string { return r.Recipient }

func sortByName[E entry](entries []E) {
	slices.SortStableFunc(entries, func(a, b E) int { return cmp.Compare(a.name(), b.name()) })
}
