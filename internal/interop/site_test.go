package interop

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/replay-ledger/ledgerd/client/a2a/issuer"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

const token = "buyer-token"

// A site is a protected agent with its ledger and its delegated issuer. Callers reach it through a
// tap, whose URL is its recipient.
type site struct {
	ledger *ledgertest.Ledger
	policy ledgertest.Receiver
	tap    *tap
	runs   func() int64
	// issued counts the issuer's requests.
	issued atomic.Int64
}

func newSite(t *testing.T, server server, profile envelope.Profile) *site {
	s := &site{ledger: ledgertest.New(t), tap: newTap(t)}
	delegate := must(issuer.NewHandler(issuer.Config{Key: s.ledger.Key, Authenticate: issuer.Tokens(map[string]issuer.Grant{
		token: {Caller: ledgertest.Caller, Recipients: []string{s.tap.url}, Purposes: []string{ledgertest.Purpose}},
	})}))
	s.policy = ledgertest.Receiver{Recipient: s.tap.url, Profile: profile}
	s.policy.AcquisitionURL = listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.issued.Add(1)
		delegate.ServeHTTP(w, r)
	}))
	s.ledger.Add(s.policy)
	url, runs := server.start(t, s.ledger, s.tap.url)
	s.tap.connect(url)
	s.runs = runs
	return s
}

// order returns one for a new message, which the site should authorize.
func (s *site) order(r route) order {
	o := r.order
	o.URL, o.MessageID, o.Text, o.Attempts = s.tap.url, rand.Text(), "two crates, café 😀", 1
	o.Purpose, o.IssuerURL, o.Token = ledgertest.Purpose, s.policy.AcquisitionURL, token
	return o
}

// try carries out an order under faults, and checks how often the agent ran.
func (s *site) try(t *testing.T, r route, o order, f faults, wantRuns int64) (got report, posts []string) {
	t.Helper()
	before := s.runs()
	posts = s.tap.during(f, func() { got = r.send(o) })
	if runs := s.runs() - before; runs != wantRuns {
		t.Errorf("the agent ran %d times; want %d", runs, wantRuns)
	}
	return got, posts
}

// wantAnswer checks that the agent saw the caller and the text, and that each event has the label.
func wantAnswer(t *testing.T, o order, got report) {
	t.Helper()
	wantEvents := map[bool]int{false: 1, true: 3}[o.Stream]
	if got.Error != "" || len(got.Events) != wantEvents || !strings.Contains(fmt.Sprintf("%s", got.Events), ledgertest.Caller+": "+o.Text) {
		t.Errorf("got the events %s and the error %q; want the agent's answer in %d events", got.Events, got.Error, wantEvents)
	}
	for _, event := range got.Events {
		if !strings.Contains(string(event), `"dataTaint":{"labels":["pii"]}`) {
			t.Errorf("the event %s lacks the message's label", event)
		}
	}
}

func wantVerdict(t *testing.T, got report, want string) {
	t.Helper()
	if got.Verdict != want || len(got.Events) > 0 {
		t.Errorf("got %q (%s) after the events %s; want %s", got.Verdict, got.Error, got.Events, want)
	}
}

// wantError is for an SDK's own error, which has only words.
func wantError(t *testing.T, got report, want string) {
	t.Helper()
	if !strings.Contains(got.Error, want) || len(got.Events) > 0 {
		t.Errorf("got the error %q after the events %s; want %s", got.Error, got.Events, want)
	}
}
