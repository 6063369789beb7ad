// Package taint reads, writes and unites the labels of the A2A data taint extension:
//
//	"metadata": {"dataTaint": {"labels": ["pii", "untrusted-external"]}}
//
// A set of labels is a sorted []string without repeats, and nil when empty. Reading never fails
// and never gives a false "clean": what cannot be read becomes the label [Unreadable].
// The package uses no clock, disk or network.
package taint

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/wire"
)

const (
	// ExtensionURI names the extension on an Agent Card.
	ExtensionURI = "urn:replay-ledger:data-taint:v1"
	// MetadataKey is the metadata entry that holds the labels.
	MetadataKey = wire.TaintKey
)

// The standard labels.
const (
	// UntrustedExternal marks data from a source that nobody vouches for, such as a web page.
	UntrustedExternal = wire.UntrustedExternal
	// PII marks personal data.
	PII = wire.PII
	// Secret marks credentials and other confidential data.
	Secret = wire.Secret
)

// Labels that stand for others that are not known. A guard must treat both as tainted.
const (
	// Unreadable marks a dataTaint of the wrong shape or size.
	Unreadable = wire.Unreadable
	// Overflow marks a subject with more effective labels than the ledger keeps.
	Overflow = "ledger:overflow"
)

// Union returns a new set of every label in the lists, which need not be sorted.
func Union(sets ...[]string) []string {
	all := slices.Concat(sets...)
	slices.Sort(all)
	return slices.Compact(all)
}

// Validate checks labels that an agent declares or flags. Too many, or one too long, is a
// limit error. Any other non-empty text passes, because labels that other agents coined are read
// off the wire and declared again.
func Validate(labels []string) error {
	if len(labels) > limit.LabelsPerRecord {
		return &limit.Error{What: "the list of labels", Max: limit.LabelsPerRecord, Unit: "labels"}
	}
	for _, label := range labels {
		switch {
		case label == "":
			return errors.New("a label is empty")
		case len(label) > limit.LabelBytes:
			return &limit.Error{What: fmt.Sprintf("the label that starts %.32q", label), Max: limit.LabelBytes, Unit: "bytes"}
		case !utf8.ValidString(label):
			return fmt.Errorf("the label %q is not valid UTF-8", label)
		}
	}
	return nil
}

// CheckName checks a label that a program coins: it is a standard label, or a vendor's prefix,
// a colon and a name. This catches a misspelt standard label, which no guard would match.
func CheckName(label string) error {
	if err := Validate([]string{label}); err != nil {
		return err
	}
	if label == UntrustedExternal || label == PII || label == Secret {
		return nil
	}
	if vendor, name, _ := strings.Cut(label, ":"); vendor == "" || name == "" {
		return fmt.Errorf("the label %q is not %s, %s or %s, so it needs a vendor prefix, as in \"acme:export-controlled\"",
			label, UntrustedExternal, PII, Secret)
	}
	// Labels travel in comma-separated lists, in headers and on command lines.
	if strings.ContainsFunc(label, func(r rune) bool { return r == ',' || r == ' ' || !unicode.IsPrint(r) }) {
		return fmt.Errorf("the label %q has a comma, a space or an unprintable character", label)
	}
	return nil
}
