// Package ledgertest gives a Go test a real one-node ledger, in the test's own process, with an
// issuer that the ledger trusts:
//
//	ledger := ledgertest.New(t)
//
// It is the same node that "ledgerd serve" runs, on loopback and a temporary folder.
package ledgertest

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"sync"
	"testing"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/daemon"
	"github.com/replay-ledger/ledgerd/internal/policy"
	"github.com/replay-ledger/ledgerd/ledger"
)

// The names that are used where a test gives none.
const (
	Recipient = "https://receiver.test/a2a"
	Purpose   = "test"
	Caller    = "agent://sender"
)

// Receiver is the policy of one receiver. Every member is optional.
type Receiver struct {
	// Recipient, Profile and Purposes default to Recipient, jws and Purpose.
	Recipient string
	Profile   envelope.Profile
	Purposes  []string

	Capacity       uint64
	MaxLifetime    time.Duration
	AcquisitionURL string
}

// Ledger is a running ledger. It stops when the test ends.
type Ledger struct {
	URL        string
	AdminToken string
	// Client has the admin token, so it may act for any receiver and read the log.
	Client *client.Client
	// Key is pinned, under its did:key, for every receiver. Signer signs jws envelopes with it.
	Key    *envelope.PrivateKey
	Signer *envelope.Signer
	// Stop stops the ledger early, to test an outage.
	Stop func()

	t         testing.TB
	receivers []Receiver
}

// New starts a ledger with the given receivers, or with one default receiver.
func New(t testing.TB, receivers ...Receiver) *Ledger {
	t.Helper()
	l := &Ledger{t: t}
	dir := filepath.Join(t.TempDir(), "ledger")
	var err error
	l.AdminToken, err = ledger.Init(dir)
	l.must(err)
	d, err := daemon.Start(t.Context(), daemon.Config{
		Node:   ledger.Config{Dir: dir, Halt: func(err error) { panic(err) }},
		Listen: "127.0.0.1:0", Raft: "127.0.0.1:0",
	})
	l.must(err)
	l.URL, l.Stop = d.URL, sync.OnceFunc(func() {
		if err := d.Stop(); err != nil {
			t.Errorf("ledgertest: stopping the ledger: %v", err)
		}
	})
	t.Cleanup(l.Stop)
	l.Client = l.ClientWith(l.AdminToken)
	l.Key, err = envelope.GenerateKey(envelope.Ed25519, "")
	l.must(err)
	l.Signer = &envelope.Signer{Key: l.Key}
	for deadline := time.Now().Add(time.Minute); d.Node.Ready() != nil; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.must(d.Node.Ready())
		}
	}
	if len(receivers) == 0 {
		receivers = []Receiver{{}}
	}
	l.Add(receivers...)
	return l
}

// Add creates or replaces receivers.
func (l *Ledger) Add(receivers ...Receiver) {
	l.t.Helper()
	issuer := l.Key.Public().DID()
	file := policy.File{Issuers: []policy.Issuer{{ID: issuer}}}
	for _, r := range receivers {
		r.Recipient, r.Profile = cmp.Or(r.Recipient, Recipient), cmp.Or(r.Profile, envelope.JWS)
		entry := policy.Receiver{
			Recipient: r.Recipient, Profile: r.Profile,
			Capacity: r.Capacity, MaxLifetime: policy.Duration(r.MaxLifetime), AcquisitionURL: r.AcquisitionURL,
		}
		if r.Profile != envelope.External {
			if len(r.Purposes) == 0 {
				r.Purposes = []string{Purpose}
			}
			entry.Issuers, entry.Purposes = []string{issuer}, r.Purposes
		}
		file.Receivers, l.receivers = append(file.Receivers, entry), append(l.receivers, r)
	}
	text, err := json.Marshal(file)
	l.must(err)
	_, err = l.Client.Admin().ApplyPolicy(l.t.Context(), &ledgerv1.ApplyPolicyRequest{Policy: string(text)})
	l.must(err)
}

// Token makes a token with a role, such as "receiver" for some recipients, or "auditor".
func (l *Ledger) Token(name, role string, recipients ...string) string {
	l.t.Helper()
	resp, err := l.Client.Admin().CreateToken(l.t.Context(), &ledgerv1.CreateTokenRequest{Name: name, Roles: []string{role}, Recipients: recipients})
	l.must(err)
	return resp.Token
}

// ClientWith returns a client that has the given token.
func (l *Ledger) ClientWith(token string) *client.Client {
	l.t.Helper()
	c, err := client.New(client.Config{Addresses: []string{l.URL}, Token: token})
	l.must(err)
	l.t.Cleanup(c.Close)
	return c
}

// Sign attaches an envelope to a message, and returns the request that its receiver would make.
// Unless the claims say otherwise, it is from Caller to the first receiver, for that receiver's
// first purpose, and is valid for a minute.
func (l *Ledger) Sign(message string, claims envelope.Claims) client.Request {
	l.t.Helper()
	claims.Recipient = cmp.Or(claims.Recipient, l.receivers[0].Recipient)
	to := Receiver{Profile: envelope.JWS, Purposes: []string{Purpose}}
	for _, r := range l.receivers {
		if r.Recipient == claims.Recipient && r.Profile != envelope.External {
			to = r
		}
	}
	claims.Caller, claims.Purpose = cmp.Or(claims.Caller, Caller), cmp.Or(claims.Purpose, to.Purposes[0])
	claims.IssuedAt = cmp.Or(claims.IssuedAt, time.Now())
	claims.ValidUntil = cmp.Or(claims.ValidUntil, claims.IssuedAt.Add(time.Minute))
	signed, err := (&envelope.Signer{Key: l.Key, Profile: to.Profile}).SignMessage([]byte(message), "", claims)
	l.must(err)
	return client.Request{Recipient: claims.Recipient, Message: signed, Extensions: []string{to.Profile.Defaults().ExtensionURI}}
}

func (l *Ledger) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatalf("ledgertest: %v", err)
	}
}
