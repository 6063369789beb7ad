package gate

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/replay-ledger/ledgerd/internal/inbound"
)

// A card is the members of an Agent Card, of A2A 1.0 or 0.3, that the gate reads or changes. Each
// Rest keeps the others as they were.
type card struct {
	Capabilities struct {
		Streaming         bool             `json:"streaming,omitzero"`
		PushNotifications bool             `json:"pushNotifications,omitzero"`
		Extensions        []jsontext.Value `json:"extensions"`
		Rest              jsontext.Value   `json:",embed"`
	} `json:"capabilities"`
	Interfaces []endpoint `json:"supportedInterfaces,omitzero"`
	// Signatures would not hold for the changed card.
	Signatures jsontext.Value `json:"signatures,omitzero"`

	// These are 0.3's.
	URL        string     `json:"url,omitzero"`
	Transport  string     `json:"preferredTransport,omitzero"`
	Version    string     `json:"protocolVersion,omitzero"`
	Additional []endpoint `json:"additionalInterfaces,omitzero"`

	Rest jsontext.Value `json:",embed"`
}

type endpoint struct {
	URL       string         `json:"url"`
	Binding   string         `json:"protocolBinding,omitzero"`
	Version   string         `json:"protocolVersion,omitzero"`
	Transport string         `json:"transport,omitzero"`
	Rest      jsontext.Value `json:",embed"`
}

// binding returns "" for one that the gate does not carry.
func (e endpoint) binding() inbound.Binding {
	switch b := inbound.Binding(strings.ToUpper(e.Binding + e.Transport)); b {
	case "", inbound.JSONRPC:
		return inbound.JSONRPC
	case inbound.REST:
		return b
	}
	return ""
}

type cardExtension struct {
	URI      string `json:"uri"`
	Required bool   `json:"required"`
}

func extensionOf(text jsontext.Value) (e cardExtension) {
	_ = json.Unmarshal(text, &e) // an entry that cannot be read is not ours, and requires nothing
	return e
}

func readCard(text []byte) (*card, error) {
	c := new(card)
	// A client that ignores case must not find a second, unchanged URL.
	if err := json.Unmarshal(text, c, json.MatchCaseInsensitiveNames(true)); err != nil {
		return nil, fmt.Errorf("reading the agent's card: %w", err)
	}
	return c, nil
}

// amendCard edits a card, or the one in a JSON-RPC answer.
func (x *exchange) amendCard(ctx context.Context, text []byte) ([]byte, error) {
	if x.call.Binding != inbound.JSONRPC {
		return x.editCard(ctx, text)
	}
	var answer map[string]jsontext.Value
	err := json.Unmarshal(text, &answer)
	if err != nil || answer["result"].Kind() != '{' {
		return text, err
	}
	if answer["result"], err = x.editCard(ctx, answer["result"]); err != nil {
		return nil, err
	}
	return json.Marshal(answer, json.Deterministic(true))
}

func (x *exchange) editCard(ctx context.Context, text []byte) ([]byte, error) {
	c, err := readCard(text)
	if err != nil {
		return nil, err
	}
	if err := c.leadTo(x.publicURL()); err != nil {
		return nil, err
	}
	c.Signatures = nil
	c.Capabilities.PushNotifications = c.Capabilities.PushNotifications && !x.noPush()
	for _, ours := range x.receiver.Extensions(ctx) {
		entry, err := json.Marshal(ours, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		others := slices.DeleteFunc(c.Capabilities.Extensions, func(e jsontext.Value) bool { return extensionOf(e).URI == ours.URI })
		others = append(others, entry)
		c.Capabilities.Extensions = others
	}
	return json.Marshal(c)
}

// publicURL is where the sender reached the gate. Behind a proxy that ends TLS, the recipient tells the scheme.
func (x *exchange) publicURL() *url.URL {
	if x.public != nil {
		return x.public
	}
	here := &url.URL{Scheme: "http", Host: x.req.Host}
	recipient, err := url.Parse(x.config.Recipient)
	if x.req.TLS != nil || err == nil && recipient.Scheme == "https" && strings.EqualFold(recipient.Host, here.Host) {
		here.Scheme = "https"
	}
	return here
}

// leadTo moves the card's URLs under the gate's, and drops the interfaces that would go round it.
func (c *card) leadTo(gate *url.URL) error {
	move := func(endpoints []endpoint) (kept []endpoint) {
		for _, e := range endpoints {
			if old, err := url.Parse(e.URL); err == nil && e.binding() != "" {
				moved := url.URL{Path: old.Path, RawPath: old.RawPath, RawQuery: old.RawQuery}
				if e.URL = gate.String(); old.Path != "" || old.RawQuery != "" {
					e.URL += "/" + strings.TrimPrefix(moved.RequestURI(), "/")
				}
				kept = append(kept, e)
			}
		}
		return kept
	}
	offered := len(c.endpoints())
	c.Interfaces, c.Additional = move(c.Interfaces), move(c.Additional)
	if c.URL != "" {
		preferred := append(move([]endpoint{{URL: c.URL, Transport: c.Transport}}), c.Additional...)
		if c.URL, c.Transport = "", ""; len(preferred) > 0 {
			c.URL, c.Transport = preferred[0].URL, preferred[0].Transport
		}
	}
	if offered > 0 && len(c.endpoints()) == 0 {
		return errors.New("the agent's card offers neither JSON-RPC nor REST, which are all that the gate carries")
	}
	return nil
}

// endpoints lists the interfaces of either form of card.
func (c *card) endpoints() []endpoint {
	all := slices.Clone(c.Interfaces)
	for _, e := range append([]endpoint{{URL: c.URL, Transport: c.Transport}}, c.Additional...) {
		if e.Version = c.Version; e.URL != "" {
			all = append(all, e)
		}
	}
	return all
}
