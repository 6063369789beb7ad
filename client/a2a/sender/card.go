package sender

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/replay-ledger/ledgerd/client/a2a/issuer"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/wire"
)

// offer is the extension's entry on a card: the other side's word.
type offer struct {
	uri             string
	MetadataKey     string           `json:"metadata_key"`
	Recipient       string           `json:"recipient"`
	ContextProtocol string           `json:"context_protocol"`
	Profile         envelope.Profile `json:"profile"`
	Purposes        []string         `json:"purposes"`
	Kind            string           `json:"kind"`
	Acquisition     string           `json:"acquisition"`
}

// findOffer knows the entry by its params, since a receiver's policy may give it any URI.
func findOffer(card *a2a.AgentCard) (offer, error) {
	if card == nil {
		return offer{}, fmt.Errorf("%w: there is no card; use a2aclient.NewFromCard", ErrNotOffered)
	}
	for _, entry := range card.Capabilities.Extensions {
		if entry.Params["metadata_key"] == nil || entry.Params["context_protocol"] == nil {
			continue
		}
		o := offer{uri: entry.URI}
		text, err := json.Marshal(entry.Params)
		if err == nil {
			err = json.Unmarshal(text, &o)
		}
		if err != nil {
			return o, fmt.Errorf("%w: the params of %q cannot be read: %w", ErrUntrustedCard, entry.URI, err)
		}
		if o.Kind != "" {
			o.Profile = cmp.Or(o.Profile, envelope.AgentGuild)
			o.Purposes = append(o.Purposes, o.Kind)
		}
		return o, nil
	}
	return offer{}, ErrNotOffered
}

// agree holds a card against what the sender is willing to sign at one of its endpoints.
func (s Sender) agree(card *a2a.AgentCard, iface *a2a.AgentInterface) (*terms, error) {
	o, err := findOffer(card)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(s.checkRecipient(o.Recipient, iface), s.checkOffer(o)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUntrustedCard, err)
	}
	return &terms{issuer: s.Issuer, uri: o.uri, metadataKey: o.MetadataKey, request: issuer.Request{
		Profile: o.Profile, ContextProtocol: o.ContextProtocol, Recipient: o.Recipient, Purpose: s.Purpose, Lifetime: s.Lifetime,
	}}, nil
}

func (s Sender) checkOffer(o offer) error {
	switch {
	case o.uri == "" || strings.ContainsFunc(o.uri, func(r rune) bool { return r <= ' ' || r > '~' || r == ',' }):
		return fmt.Errorf("the extension's URI %q cannot stand in a header", o.uri)
	case o.MetadataKey == "" || wire.IsTaintKey([]byte(o.MetadataKey)):
		return fmt.Errorf("an envelope cannot go under the metadata key %q", o.MetadataKey)
	case !slices.Contains(o.Purposes, s.Purpose):
		return fmt.Errorf("it accepts the purposes %q, not %q", o.Purposes, s.Purpose)
	case o.Acquisition != "" && o.Acquisition != s.Issuer.AcquisitionURL() && !slices.Contains(s.OtherIssuers, o.Acquisition):
		return fmt.Errorf("it names the issuer at %q, which is not this sender's; if the receiver pins yours too, add that URL to OtherIssuers", o.Acquisition)
	}
	return nil
}

// checkRecipient keeps one agent from collecting an envelope that it could spend at another.
func (s Sender) checkRecipient(recipient string, iface *a2a.AgentInterface) error {
	pin, pinned := s.pinFor(iface)
	switch {
	case pinned && (pin == "" || pin != recipient):
		return fmt.Errorf("it names the recipient %q, which is not pinned for %q", recipient, iface.URL)
	case !pinned && !sameOrigin(recipient, iface):
		return fmt.Errorf("it names the recipient %q, which is not at the origin of %q; if that is right, add it to Pins", recipient, iface.URL)
	}
	return nil
}

// pinFor returns an endpoint's own pin, or else its origin's. An endpoint whose origin has pins only
// for others counts as pinned, to nobody: agents that share a host must not pass for each other.
func (s Sender) pinFor(iface *a2a.AgentInterface) (recipient string, pinned bool) {
	for address, allowed := range s.Pins {
		address = strings.TrimRight(address, "/")
		if address == strings.TrimRight(iface.URL, "/") {
			return allowed, true
		}
		if sameOrigin(address, iface) {
			if pinned = true; strings.Count(address, "/") == len("//") {
				recipient = allowed
			}
		}
	}
	return recipient, pinned
}

func sameOrigin(address string, iface *a2a.AgentInterface) bool {
	scheme, host := origin(address)
	if iface.ProtocolBinding == a2a.TransportProtocolGRPC {
		// A gRPC target has no scheme to compare. One that names a resolver matches only itself.
		return address == iface.URL || host != "" && host == strings.ToLower(iface.URL)
	}
	wantScheme, wantHost := origin(iface.URL)
	return host != "" && scheme == wantScheme && host == wantHost
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// origin returns the scheme and host:port of an HTTP URL, and nothing for any other text.
func origin(address string) (scheme, host string) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || defaultPorts[u.Scheme] == "" {
		return "", ""
	}
	return u.Scheme, net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
}
