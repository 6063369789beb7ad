package fsm

import (
	"encoding/hex"
	"fmt"
	"testing"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/envelope"
)

// The wanted values were worked out apart from this code. Changing one lets live envelopes through again.
func TestKeysAreFrozen(t *testing.T) {
	for want, key := range map[string]Key{
		"f0f807cd82e2f613d8e6f8ce58e0cdc5": EnvelopeKey(&envelope.Claims{Issuer: "i", Caller: "c", Recipient: "r", Nonce: "n"}),
		"4aef37449ac041e0f7da3e8d6a5fe8d8": ExternalKey("r", "k"),
	} {
		if got := hex.EncodeToString(key[:]); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if ExternalKey("ab", "c") == ExternalKey("a", "bc") {
		t.Error("the parts of a key run together")
	}
}

func TestACommandCheckedUnderAnOldRevisionIsBounced(t *testing.T) {
	r := busyRig(t)
	u := use{recipient: "shop", key: "n", validUntil: r.now.Add(time.Minute)}
	var late Batch
	r.add(&late, u)
	check(late.Change(r.m.Admin().Revision, Change{Policy: policyOf()}))
	r.change(Change{CreateToken: &Token{Name: "t", Roles: []Role{RoleAuditor}, Hash: "h"}})
	for _, result := range r.apply(late) {
		if result.Code != Stale {
			t.Errorf("got %s", word(result))
		}
	}
	if got := word(r.spend(u)); got != "ok" {
		t.Errorf("after the bounce: %s", got)
	}
}

func TestARepeatedChangeOrRecordTakesEffectOnce(t *testing.T) {
	r := busyRig(t)
	var change, record Batch
	check(change.Change(r.m.Admin().Revision, Change{CreateToken: &Token{Name: "t", Roles: []Role{RoleAuditor}, Hash: "h"}}))
	check(record.Append(r.m.Admin().Revision+1, RandomKey(), &ledgerv1.Record{
		Kind: audit.KindDerived, Subject: &ledgerv1.Subject{MessageId: "m"}, Labels: []string{"pii"},
	}))
	before := r.m.Status().LogSize
	first := r.apply(Concat([]Batch{change, record}))
	r.restart()
	for i, again := range r.apply(Concat([]Batch{change, record})) {
		if again.Code != Done || again.Position != first[i].Position {
			t.Errorf("command %d: %+v and then %+v", i, first[i], again)
		}
	}
	if got := r.m.Status().LogSize - before; got != 2 {
		t.Errorf("%d records, want 2", got)
	}
}

func TestAMassExpiryIsCompactedInBoundedSteps(t *testing.T) {
	r := busyRig(t)
	for i := range 50 {
		var batch Batch
		for j := range 1000 {
			r.add(&batch, use{recipient: "keys", key: fmt.Sprint(i, "-", j), validUntil: r.now.Add(time.Minute)})
		}
		r.apply(batch)
	}
	r.now = r.now.Add(3 * time.Minute)
	for r.m.CompactionDue(r.now) {
		before := r.live("keys")
		var batch Batch
		batch.Tick(0)
		r.apply(batch)
		if dropped := before - r.live("keys"); dropped > compactionRows+1000 {
			t.Fatalf("one step dropped %d keys", dropped)
		}
	}
	r.restart()
	if live := r.live("keys"); live != 0 {
		t.Errorf("%d keys are left", live)
	}
}

func TestAFloodOfRefusalsIsCountedAndNotRecorded(t *testing.T) {
	r := newRig(t)
	defer r.close()
	r.change(Change{Policy: parsePolicy([]string{"shop:jws:1h"})})
	u := use{recipient: "shop", key: "n", validUntil: r.now.Add(time.Hour)}
	r.spend(u)
	before := r.m.Status().LogSize
	var flood Batch
	for range 500 {
		r.add(&flood, u)
	}
	r.apply(flood)
	r.restart()
	r.apply(flood)
	if got := r.m.Status().LogSize - before; got != 600 {
		t.Fatalf("%d refused records, want 600", got)
	}
	r.now = r.now.Add(time.Minute)
	r.compact(false)
	r.compact(false)
	page := must(r.m.Records(t.Context(), &ledgerv1.ListRecordsRequest{FromPosition: new(before + 600)}))
	if len(page.Records) != 1 || page.Records[0].Suppressed != 400 || page.Records[0].Recipient != "shop" {
		t.Errorf("after the minute: %v", page.Records)
	}
}

func TestInvitesAndTokens(t *testing.T) {
	r := newRig(t)
	defer r.close()
	join := func(id string, invite SecretHash, version uint32) Change {
		return Change{Join: &Join{Member: Member{ID: id}, Invite: invite, Version: version}}
	}
	invite := func(hash SecretHash, by string) Change {
		return Change{Principal: by, Invite: &NewInvite{Hash: hash, Uses: 1, TTL: time.Minute}}
	}
	for _, step := range []struct {
		what   string
		change Change
		want   string
	}{
		{"the last member cannot leave", Change{RemoveMember: "n1"}, "invalid"},
		{"the last admin token stays", Change{RevokeToken: "admin"}, "invalid"},
		{"a name is taken", Change{CreateToken: &Token{Name: "admin", Hash: "other"}}, "exists"},
		{"a second admin", Change{CreateToken: &Token{Name: "second", Roles: []Role{RoleAdmin}, Hash: "s"}}, "ok"},
		{"a secret is taken", Change{CreateToken: &Token{Name: "third", Hash: "s"}}, "exists"},
		{"no invite", join("n2", "one", 1), "invalid"},
		{"an invite", invite("one", "admin"), "ok"},
		{"too old a node", join("n2", "one", 0), "invalid"},
		{"a member's id", join("n1", "one", 1), "exists"},
		{"a join", join("n2", "one", 1), "ok"},
		{"the same node asks again", join("n2", "one", 1), "ok"},
		{"the invite is used up", join("n3", "one", 1), "invalid"},
		{"a removal", Change{RemoveMember: "n2"}, "ok"},
		{"a removed node stays out", join("n2", "one", 1), "invalid"},
		{"the second admin invites", invite("two", "second"), "ok"},
		{"and is revoked", Change{RevokeToken: "second"}, "ok"},
		{"which ends its invite", join("n3", "two", 1), "invalid"},
		{"another invite", invite("three", "admin"), "ok"},
	} {
		if got := word(r.change(step.change)); got != step.want {
			t.Errorf("%s: %s, want %s", step.what, got, step.want)
		}
	}
	r.now = r.now.Add(time.Minute)
	if got := word(r.change(join("n3", "three", 1))); got != "invalid" {
		t.Errorf("an expired invite: %s", got)
	}
}
