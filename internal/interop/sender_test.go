package interop

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

func TestSenders(t *testing.T) {
	for _, caller := range callers {
		t.Run(caller.String(), func(t *testing.T) {
			t.Parallel()
			s, other := newSite(t, middleware, envelope.JWS), newSite(t, middleware, envelope.JWS)
			caller.eachRoute(t, func(t *testing.T, r route) {
				t.Run("a card that names another recipient", func(t *testing.T) { s.distrusts(t, r, other, s.tap.url, other.tap.url) })
				t.Run("a card that names a foreign issuer", func(t *testing.T) {
					s.distrusts(t, r, other, s.policy.AcquisitionURL, other.policy.AcquisitionURL)
				})
				t.Run("a missing echo", func(t *testing.T) { s.missesTheEcho(t, r) })
				t.Run("a retry", func(t *testing.T) { s.retries(t, r) })
				t.Run("a local key", func(t *testing.T) { s.signsLocally(t, r) })
			})
		})
	}
}

func (s *site) distrusts(t *testing.T, r route, other *site, ours, theirs string) {
	before := s.issued.Load()
	got, posts := s.try(t, r, s.order(r), editingCard(ours, theirs), 0)
	wantVerdict(t, got, "untrusted_card")
	if asked := s.issued.Load() - before + other.issued.Load(); asked != 0 || len(posts) != 0 {
		t.Errorf("issuers got %d requests, and the agent %q; want none", asked, posts)
	}
}

func (s *site) missesTheEcho(t *testing.T, r route) {
	got, _ := s.try(t, r, s.order(r), faults{response: func(resp *http.Response) error {
		dropExtensions(resp.Header)
		return nil
	}}, 1)
	wantVerdict(t, got, "no_echo")
}

// retries loses the reply to the attempt that won. The sender must learn that, and not win again.
func (s *site) retries(t *testing.T, r route) {
	o, lose := s.order(r), make(chan error, 1)
	o.Attempts = 2
	lose <- errors.New("lost")
	close(lose)
	got, posts := s.try(t, r, o, faults{response: func(resp *http.Response) error {
		err := <-lose
		if err != nil {
			_, _ = io.Copy(io.Discard, resp.Body) // so that the agent has run
		}
		return err
	}}, 1)
	if wantVerdict(t, got, "replayed"); got.IdempotencyKey == "" {
		t.Error("the refusal has no idempotency key")
	}
	if len(posts) != 2 || len(slices.Compact(slices.Clone(posts))) != 1 {
		t.Errorf("the caller posted %q; want one body twice", posts)
	}
}

// signsLocally also shows that the sender's own key gives the nonce that the Go issuer would.
func (s *site) signsLocally(t *testing.T, r route) {
	delegated := s.order(r)
	local := delegated
	local.IssuerURL, local.Key, local.Caller = "", string(must(s.ledger.Key.PrivateJWK())), ledgertest.Caller
	got, _ := s.try(t, r, local, editingCard(s.policy.AcquisitionURL, ""), 1)
	wantAnswer(t, local, got)
	got, _ = s.try(t, r, delegated, faults{}, 0)
	wantVerdict(t, got, "replayed")
}
