package interop

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

func TestConformance(t *testing.T) {
	for _, server := range servers {
		t.Run(server.name, func(t *testing.T) {
			t.Parallel()
			sites := []*site{newSite(t, server, envelope.JWS), newSite(t, server, envelope.AgentGuild)}
			for _, caller := range callers {
				if server.only03 && caller.version != "0.3" {
					continue
				}
				t.Run(caller.String(), func(t *testing.T) {
					caller.eachRoute(t, func(t *testing.T, r route) {
						for _, s := range sites {
							t.Run(string(s.policy.Profile), func(t *testing.T) { s.conform(t, r) })
						}
					})
				})
			}
		})
	}
}

// conform sends one message over and over, so its success shows that no refusal spent its envelope.
func (s *site) conform(t *testing.T, r route) {
	o, uri := s.order(r), s.policy.Profile.Defaults().ExtensionURI
	refused := func(name, want string, f faults) {
		t.Run(name, func(t *testing.T) {
			got, _ := s.try(t, r, o, f, 0)
			if wantVerdict(t, got, want); got.Acquisition != s.policy.AcquisitionURL {
				t.Errorf("the refusal sends the caller to %q; want %s", got.Acquisition, s.policy.AcquisitionURL)
			}
		})
	}
	// An SDK without our sender must be able to read the refusal too.
	refusedBare := func(name, want string, activate []string) {
		t.Run(name, func(t *testing.T) {
			bare := o
			bare.Bare, bare.Activate, bare.Extensions = true, activate, []string{uri}
			got, _ := s.try(t, r, bare, faults{}, 0)
			wantError(t, got, want)
		})
	}

	refusedBare("listed only in the message", "extension_required", nil)
	refusedBare("no envelope", "envelope_required", []string{"urn:other", uri})
	refused("not activated", "extension_required", faults{request: func(header http.Header, body []byte) []byte {
		dropExtensions(header)
		return body
	}})
	refused("a changed message", "payload_mismatch", replacing("two crates", "ten crates"))
	refused("a changed messageId", "wrong_message_id", replacing(`"messageId":"`, `"messageId":"other-`))
	refused("wrong recipient", "wrong_recipient", s.reissuing(s.ledger.Key, envelope.Claims{Recipient: ledgertest.Recipient, IssuedAt: time.Now()}))
	refused("wrong issuer", "untrusted_issuer", s.reissuing(must(envelope.GenerateKey(envelope.Ed25519, "")), envelope.Claims{Recipient: s.tap.url, IssuedAt: time.Now()}))
	refused("expired", "expired", s.reissuing(s.ledger.Key, envelope.Claims{Recipient: s.tap.url, IssuedAt: time.Now().Add(-time.Hour)}))

	t.Run("activated by the header alone", func(t *testing.T) {
		first := s.order(r)
		first.Activate = []string{"urn:other"}
		got, posts := s.try(t, r, first, faults{}, 1)
		if wantAnswer(t, first, got); strings.Contains(strings.Join(posts, ""), `"extensions":["`) {
			t.Errorf("the message lists an extension: %s", posts)
		}
	})
	t.Run("store full", func(t *testing.T) {
		full := s.policy
		full.Capacity = 1
		s.ledger.Add(full)
		defer s.ledger.Add(s.policy)
		got, _ := s.try(t, r, o, faults{}, 0)
		wantVerdict(t, got, "unavailable")
	})
	t.Run("the exact message", func(t *testing.T) {
		got, _ := s.try(t, r, o, faults{}, 1)
		wantAnswer(t, o, got)
	})
	refused("replayed", "replayed", faults{})
}

// reissuing swaps a request's envelope for one with these claims, which is valid for five minutes.
func (s *site) reissuing(key *envelope.PrivateKey, claims envelope.Claims) faults {
	claims.Caller, claims.Purpose, claims.ValidUntil = ledgertest.Caller, ledgertest.Purpose, claims.IssuedAt.Add(5*time.Minute)
	return faults{request: func(_ http.Header, body []byte) []byte {
		message, signer := messageIn(body), envelope.Signer{Key: key, Profile: s.policy.Profile}
		return []byte(strings.Replace(string(body), string(message), string(must(signer.SignMessage(message, "", claims))), 1))
	}}
}

func messageIn(body []byte) []byte {
	var call struct{ Params, Message json.RawMessage }
	if _ = json.Unmarshal(body, &call); call.Params != nil {
		return messageIn(call.Params)
	}
	return call.Message
}
