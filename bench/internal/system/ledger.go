package system

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/api/ledger/v1/ledgerv1connect"
	"github.com/replay-ledger/ledgerd/bench/internal/work"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

// KeysRecipient is the external receiver that every Ledger has.
const KeysRecipient = "https://keys.example/a2a"

// Ledger is a cluster of ledgerd with its default settings.
type Ledger struct {
	*localcluster.Cluster
	// Admin has the admin's token, and starts at the leader.
	Admin *client.Client
	// First is the node that led once the cluster had started.
	First *localcluster.Node
}

// StartLedger starts a cluster that has KeysRecipient and the receivers of the given policies.
func StartLedger(ctx context.Context, opts localcluster.Options, policies ...policy.File) (_ *Ledger, err error) {
	l := new(Ledger)
	if l.Cluster, err = localcluster.Start(ctx, opts); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.Cluster.Close()
		}
	}()
	if l.First, err = l.Leader(ctx); err != nil {
		return nil, err
	}
	if l.Admin, err = l.Dial(); err != nil {
		return nil, err
	}
	return l, Apply(ctx, l.Admin, append(policies, work.External(KeysRecipient))...)
}

// Apply adds issuers and receivers to a ledger's policy.
func Apply(ctx context.Context, admin *client.Client, policies ...policy.File) error {
	all := new(policy.File)
	for _, p := range policies {
		all.Issuers, all.Receivers = append(all.Issuers, p.Issuers...), append(all.Receivers, p.Receivers...)
	}
	_, err := admin.Admin().ApplyPolicy(ctx, &ledgerv1.ApplyPolicyRequest{Policy: string(all.YAML())})
	return err
}

// Dial returns a new client that starts at the leader.
func (l *Ledger) Dial() (*client.Client, error) {
	addresses := []string{l.First.URL()}
	for _, n := range l.Nodes {
		if n != l.First {
			addresses = append(addresses, n.URL())
		}
	}
	return client.New(client.Config{Addresses: addresses, Token: l.AdminToken})
}

// Env is the environment of a program that calls the leader as the admin.
func (l *Ledger) Env() []string {
	return []string{"LEDGER_ADDR=" + l.First.URL(), "LEDGER_TOKEN=" + l.AdminToken}
}

// Follower returns a node other than First, or nil if there is none.
func (l *Ledger) Follower() *localcluster.Node {
	for _, n := range l.Nodes {
		if n != l.First {
			return n
		}
	}
	return nil
}

// Connect implements System with Consume, which stores no value.
func (l *Ledger) Connect(context.Context, int) (Store, error) {
	c, err := l.Dial()
	if err != nil {
		return Store{}, err
	}
	return Store{Close: c.Close, PutOnce: func(ctx context.Context, key string, _ []byte) (bool, error) {
		return Won(c.Consume(ctx, client.Key{Recipient: KeysRecipient, Key: key, ExpiresAt: time.Now().Add(work.Lifetime)}))
	}}, nil
}

// ConnectJSON implements JSONSystem. Each call has an attempt id, as the client library's do.
func (l *Ledger) ConnectJSON() Store {
	const consume = `{"recipient":"` + KeysRecipient + `","key":"%s","expiresAt":"%s","attemptId":"%s"}`
	h, url := NewHTTP(l.AdminToken), l.First.URL()+ledgerv1connect.LedgerServiceConsumeProcedure
	return Store{Close: h.Close, PutOnce: func(ctx context.Context, key string, _ []byte) (bool, error) {
		var attempt [16]byte
		rand.Read(attempt[:])
		expiry := time.Now().Add(work.Lifetime).Format(time.RFC3339)
		var answer struct{ Outcome, Reason string }
		err := h.post(ctx, url, fmt.Appendf(nil, consume, key, expiry, base64.StdEncoding.EncodeToString(attempt[:])), &answer)
		if err == nil && answer.Outcome != "consumed" && answer.Reason != string(envelope.Replayed) {
			err = fmt.Errorf("%s: %s", answer.Outcome, answer.Reason)
		}
		return answer.Outcome == "consumed", err
	}}
}

// Close kills the nodes.
func (l *Ledger) Close() {
	l.Admin.Close()
	l.Cluster.Close()
}

// Won reads the error of Authorize or Consume. A replay has lost; any other refusal is a failure.
func Won(err error) (bool, error) {
	if Refused(err, envelope.Replayed) {
		return false, nil
	}
	return err == nil, err
}

// Refused reports whether err is a refusal for this reason.
func Refused(err error, reason envelope.Reason) bool {
	refusal, ok := errors.AsType[*client.Refusal](err)
	return ok && refusal.Reason == reason
}
