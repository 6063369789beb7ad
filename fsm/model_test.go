package fsm

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

// model is the replay set as its rules read, with no storage and no care for speed.
type model struct {
	now, lastStamp time.Time
	inDoubt        bool
	policy         map[string]policy.Receiver
	keys           map[string]map[string]*modelKey
	floors         map[string]time.Time
	wasExternal    map[string]bool
	longest        time.Duration
	fence          Fence
}

type modelKey struct {
	until   time.Time
	attempt string
}

func (m *model) stamp() {
	m.inDoubt = m.inDoubt || m.now.Sub(m.lastStamp) > 5*time.Minute
	m.lastStamp = m.now
}

func (m *model) spend(u use) string {
	r, keys := m.policy[u.recipient], m.keys[u.recipient]
	lifetime, old := time.Duration(r.MaxLifetime), keys[u.key]
	keep := u.validUntil
	if r.Profile == envelope.AgentGuild {
		keep = keep.Add(lifetime)
	}
	untimely := ""
	switch {
	case !u.validUntil.After(m.now):
		untimely = "expired"
	case u.issuedAt.After(m.now.Add(30 * time.Second)):
		untimely = "not_yet_valid"
	case u.validUntil.After(m.now.Add(lifetime + 30*time.Second)):
		untimely = "lifetime_too_long"
	case !u.validUntil.After(m.floors[u.recipient]):
		untimely = "expired"
	}
	if old != nil && untimely == "" && keep.After(old.until) {
		old.until = keep
	}
	switch {
	case old != nil && u.attempt != "" && u.attempt == old.attempt:
		return "ok"
	case untimely != "":
		return untimely
	case u.issuedAt.IsZero() && !u.validUntil.After(m.fence.ExpiringThrough), !u.issuedAt.IsZero() && !u.issuedAt.After(m.fence.IssuedThrough):
		return "fenced"
	case slices.ContainsFunc(m.fence.Leaps, func(l Leap) bool {
		return u.validUntil.After(l.ExpiringAfter) && !u.validUntil.After(l.ExpiringThrough) && !u.issuedAt.After(l.IssuedThrough)
	}):
		return "fenced"
	case old != nil:
		return "replayed"
	case uint64(len(keys)) >= r.Capacity:
		return "full"
	}
	keys[u.key] = &modelKey{keep, u.attempt}
	return "ok"
}

func (m *model) compact(waited bool) {
	m.inDoubt = m.inDoubt && !waited
	for recipient, keys := range m.keys {
		if r, ok := m.policy[recipient]; m.inDoubt && (!ok || uint64(len(keys)) < r.Capacity) {
			continue
		}
		for name, key := range keys {
			if !key.until.After(m.now.Add(-time.Minute)) {
				delete(keys, name)
				if key.until.After(m.floors[recipient]) {
					m.floors[recipient] = key.until
				}
			}
		}
	}
}

func (m *model) setPolicy(receivers []policy.Receiver) string {
	for _, r := range receivers {
		if len(m.keys[r.Recipient]) > 0 && m.wasExternal[r.Recipient] != (r.Profile == envelope.External) {
			return "invalid"
		}
	}
	clear(m.policy)
	for _, r := range receivers {
		m.policy[r.Recipient], m.wasExternal[r.Recipient] = r, r.Profile == envelope.External
		m.longest = max(m.longest, time.Duration(r.MaxLifetime))
	}
	return "ok"
}

func (m *model) setFence() {
	m.fence = Fence{IssuedThrough: m.now.Add(time.Minute), ExpiringThrough: m.now.Add(time.Minute + m.longest)}
	for recipient, floor := range m.floors {
		if floor.After(m.now) {
			m.floors[recipient] = m.now
		}
	}
}

var recipients = []string{"a", "b", "c"}

// trial runs the machine and the model side by side.
type trial struct {
	*rig
	rand  *rand.Rand
	model *model
	sent  []use
	// winners has each envelope that won. It checks the promise itself, apart from the rules.
	winners map[use]bool
	seen    map[string]int
}

func TestTheReplaySetMatchesANaiveModel(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes 16,000 steps")
	}
	seen := map[string]int{}
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			tr := &trial{rig: newRig(t), rand: rand.New(rand.NewPCG(seed, 1)), winners: map[use]bool{}, seen: seen, model: &model{
				now: noon, lastStamp: noon, policy: map[string]policy.Receiver{}, floors: map[string]time.Time{},
				wasExternal: map[string]bool{}, keys: map[string]map[string]*modelKey{"a": {}, "b": {}, "c": {}},
			}}
			defer tr.close()
			tr.changePolicy()
			for range 400 {
				tr.step()
			}
			_, follower := emptyMachine()
			defer follower.Close()
			tr.catchUp(follower)
			tr.expectMark(follower.Applied())
		})
	}
	for _, verdict := range []string{"ok", "replayed", "expired", "not_yet_valid", "lifetime_too_long", "fenced", "full"} {
		if seen[verdict] < 50 {
			t.Errorf("only %d calls were %s: %v", seen[verdict], verdict, seen)
		}
	}
}

// seconds returns an even number of them. The set forgets keys in buckets of two seconds, and the
// model exactly.
func (tr *trial) seconds(from, to int) time.Duration {
	return time.Duration((from+tr.rand.IntN(to-from))/2*2) * time.Second
}

func (tr *trial) step() {
	switch n := tr.rand.IntN(200); {
	case n < 110:
		tr.spendSome()
	case n < 150:
		tr.now = tr.now.Add(tr.seconds(0, 60))
	case n < 156:
		tr.now = tr.now.Add(tr.seconds(-600, 900))
	case n < 185:
		waited := tr.rand.IntN(3) == 0
		tr.model.stamp()
		tr.model.compact(waited)
		tr.compact(waited)
	case n < 193:
		tr.changePolicy()
	case n < 195:
		tr.model.stamp()
		tr.model.setFence()
		tr.change(Change{Fence: &SetFence{OperatorTime: tr.now}})
		tr.model.fence.Leaps = tr.m.Admin().Fence.Leaps // winners shows whether they cover enough
	case n < 197:
		tr.restart()
	case n < 199:
		tr.losePower()
	default:
		before := tr.m.Applied()
		tr.install(tr.export())
		tr.expectMark(before)
	}
	tr.model.now = tr.now
	for recipient := range tr.model.policy {
		if got, want := tr.live(recipient), len(tr.model.keys[recipient]); got != uint64(want) {
			tr.t.Fatalf("%s has %d keys, want %d", recipient, got, want)
		}
	}
}

func (tr *trial) changePolicy() {
	var receivers []policy.Receiver
	for _, recipient := range recipients {
		profiles := []envelope.Profile{envelope.JWS, envelope.AgentGuild}
		if recipient == "c" || tr.rand.IntN(12) == 0 {
			profiles = []envelope.Profile{envelope.External}
		}
		if tr.rand.IntN(8) > 0 {
			receivers = append(receivers, policy.Receiver{
				Recipient: recipient, Profile: profiles[tr.rand.IntN(len(profiles))],
				MaxLifetime: policy.Duration(tr.seconds(60, 400)), Capacity: 5 + tr.rand.Uint64N(40),
			})
		}
	}
	tr.model.stamp()
	if got, want := word(tr.change(Change{Policy: policyOf(receivers...)})), tr.model.setPolicy(receivers); got != want {
		tr.t.Fatalf("policy %v: %s, want %s", receivers, got, want)
	}
}

func (tr *trial) spendSome() {
	var (
		batch Batch
		uses  []use
	)
	for range 1 + tr.rand.IntN(6) {
		u := use{recipient: recipients[tr.rand.IntN(3)], key: fmt.Sprint(tr.rand.IntN(60)), validUntil: tr.now.Add(tr.seconds(-20, 300))}
		if tr.rand.IntN(4) > 0 {
			u.issuedAt = tr.now.Add(tr.seconds(-100, 40))
		}
		if len(tr.sent) > 0 && tr.rand.IntN(2) == 0 {
			u = tr.sent[len(tr.sent)-1-tr.rand.IntN(min(len(tr.sent), 100))]
		}
		u.attempt = []string{"", "x", "y"}[tr.rand.IntN(3)]
		if _, ok := tr.model.policy[u.recipient]; ok {
			tr.add(&batch, u)
			uses, tr.sent = append(uses, u), append(tr.sent, u)
		}
	}
	tr.model.stamp()
	for i, result := range tr.apply(batch) {
		u, got := uses[i], word(result)
		fresh := tr.model.keys[u.recipient][u.key] == nil
		if want := tr.model.spend(u); got != want {
			tr.t.Fatalf("at %s, %+v: %s, want %s", tr.now, u, got, want)
		}
		tr.seen[got]++
		if got == "ok" && fresh {
			u.attempt = ""
			if tr.winners[u] {
				tr.t.Fatalf("%+v won twice", u)
			}
			tr.winners[u] = true
		}
	}
}
