// Package envelope signs and verifies A2A authorization envelopes: an issuer's signed statement
// that a caller may send one exact message, to one recipient, for one purpose, for a short time.
//
// It judges everything that needs no clock and no memory. It cannot tell a first use from a
// replay, so a receiver must not act on its verdict until the ledger has consumed the envelope.
// The package uses no clock, disk or network.
package envelope

import (
	"strings"
)

// A Profile is a format of envelope.
type Profile string

const (
	// JWS envelopes are compact JSON Web Signatures.
	JWS Profile = "jws"
	// AgentGuild envelopes are the JSON objects that Agent Guild issues.
	AgentGuild Profile = "agent-guild"
	// External envelopes are verified by the receiver itself, so this package refuses them all.
	External Profile = "external"
)

// Defaults are the names that a profile uses unless a receiver's policy gives others.
type Defaults struct {
	ContextProtocol string
	ExtensionURI    string
	MetadataKey     string
}

// Defaults returns the profile's names. External has none.
func (p Profile) Defaults() Defaults {
	switch p {
	case JWS:
		return Defaults{
			ContextProtocol: "a2a-message/jcs-sha256/v1",
			ExtensionURI:    "urn:replay-ledger:authorization-envelope:v1",
			MetadataKey:     "urn:replay-ledger:authorization-envelope:v1",
		}
	case AgentGuild:
		return Defaults{
			ContextProtocol: "agent-guild/a2a-message-binding/v1",
			ExtensionURI:    "https://agent-guild-5d5r.onrender.com/extensions/machine-envelope/v1",
			MetadataKey:     "io.agent-guild/machine-envelope",
		}
	}
	return Defaults{}
}

// Activated reports whether the lines of an A2A-Extensions header list the URI. Some clients
// repeat the line, and others join URIs with commas.
func Activated(headerLines []string, uri string) bool {
	for _, line := range headerLines {
		for member := range strings.SplitSeq(line, ",") {
			if uri != "" && strings.Trim(member, " \t") == uri {
				return true
			}
		}
	}
	return false
}
