package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/replay-ledger/ledgerd/internal/faults/inject"
)

// nemesis does the harm. It works in rounds: one or two faults, a wait, and then the cure of all.
type nemesis struct {
	*cluster
	load   *load
	random *rand.Rand
	// deck is what is left of the shuffled faults, so that even a short run has many kinds.
	deck   []fault
	counts map[string]int
	logf   func(format string, args ...any)
}

type fault struct {
	name string
	// inject harms the victim, or those around it.
	inject func(m *nemesis, ctx context.Context, victim *node) error
	// leads is set if the fault needs a healthy cluster, or must not come twice in a round.
	leads bool
}

var allFaults = []fault{
	{name: "kill", inject: (*nemesis).kill},
	{name: "stop", inject: (*nemesis).stop, leads: true},
	{name: "crash at a file operation", inject: (*nemesis).crash},
	{name: "power loss", inject: (*nemesis).losePower},
	{name: "power loss on all", inject: (*nemesis).loseAllPower},
	{name: "slow syncs and power loss on all", inject: (*nemesis).loseAllPowerMidSync},
	{name: "pause", inject: (*nemesis).pause},
	{name: "partition", inject: (*nemesis).partition},
	{name: "one-way partition", inject: (*nemesis).cutOneWay},
	{name: "cut link", inject: (*nemesis).cutLink},
	{name: "lost replies", inject: (*nemesis).loseReplies},
	{name: "low disk", inject: (*nemesis).lowerDisk},
	{name: "wrong clock", inject: (*nemesis).misleadClock, leads: true},
	{name: "clocks step ahead", inject: (*nemesis).stepAhead, leads: true},
	{name: "clocks step back", inject: (*nemesis).stepBack, leads: true},
	{name: "replace a member", inject: (*nemesis).replaceMember, leads: true},
	{name: "resize", inject: (*nemesis).resize, leads: true},
}

func (m *nemesis) round(ctx context.Context) error {
	head, err := leader(ctx, m.members())
	if err != nil {
		return violation("no node leads a healthy cluster: %v", err)
	}
	for i := range 2 {
		if len(m.deck) == 0 {
			m.deck = slices.Clone(allFaults)
			m.random.Shuffle(len(m.deck), func(i, j int) { m.deck[i], m.deck[j] = m.deck[j], m.deck[i] })
		}
		f, victim := m.deck[0], m.pick(m.members())
		if i > 0 && f.leads {
			break
		}
		if m.random.IntN(3) > 0 && slices.Contains(m.members(), head) {
			victim = head
		}
		m.deck = m.deck[1:]
		m.counts[f.name]++
		m.logf("%s: %s (%s led %d nodes)", f.name, victim, head, len(m.members()))
		if err := f.inject(m, ctx, victim); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		sleep(ctx, m.between(0, 2500*time.Millisecond))
	}
	m.load.losingReplies.Store(false)
	if err := m.heal(ctx); err != nil {
		return err
	}
	sleep(ctx, m.between(200*time.Millisecond, 2*time.Second))
	return nil
}

func (m *nemesis) pick(nodes []*node) *node { return nodes[m.random.IntN(len(nodes))] }

func (m *nemesis) between(least, most time.Duration) time.Duration {
	return least + time.Duration(m.random.Int64N(int64(most-least)))
}

func (m *nemesis) coin() bool { return m.random.IntN(2) == 0 }

func (*nemesis) kill(_ context.Context, victim *node) error {
	victim.Kill()
	return nil
}

func (*nemesis) stop(ctx context.Context, victim *node) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := victim.Stop(ctx); err != nil {
		return violation("%s did not stop cleanly: %v: %s", victim, err, victim.lastWords())
	}
	return nil
}

// crash restarts the victim first half of the time, so that it dies recovering or catching up.
func (m *nemesis) crash(ctx context.Context, victim *node) error {
	crash, restart := inject.Crash{Nth: 1 + m.random.IntN(60), PowerOff: m.coin()}, m.coin() && victim.Running()
	if restart {
		victim.Kill()
	}
	if err := victim.set(ctx, func(s *inject.Settings) { s.Crash = crash }); err != nil || !restart {
		return err
	}
	victim.resume()
	return victim.Start()
}

func (*nemesis) losePower(ctx context.Context, victim *node) error { return powerOff(ctx, victim) }

func (m *nemesis) loseAllPower(ctx context.Context, _ *node) error {
	return powerOff(ctx, m.members()...)
}

// loseAllPowerMidSync leaves only a minority able to sync, so whatever is answered meanwhile may be lost.
func (m *nemesis) loseAllPowerMidSync(ctx context.Context, victim *node) error {
	slow := append([]*node{victim}, without(m.members(), victim)[:len(m.members())/2]...)
	if err := setAll(ctx, slow, func(s *inject.Settings) { s.HoldSyncs = true }); err != nil {
		return err
	}
	sleep(ctx, m.between(100*time.Millisecond, 500*time.Millisecond))
	return m.loseAllPower(ctx, victim)
}

func (*nemesis) pause(_ context.Context, victim *node) error {
	victim.pause()
	return nil
}

// minority is the victim, and in a cluster of five perhaps one more.
func (m *nemesis) minority(victim *node) []*node {
	if other := m.pick(without(m.members(), victim)); m.coin() && len(m.members()) == maxNodes {
		return []*node{victim, other}
	}
	return []*node{victim}
}

func (m *nemesis) partition(ctx context.Context, victim *node) error {
	return m.isolate(ctx, m.minority(victim)...)
}

// cutOneWay holds up the bytes in one direction, or only the connections that one side dials.
func (m *nemesis) cutOneWay(ctx context.Context, victim *node) error {
	from := m.minority(victim)
	to := without(m.members(), from...)
	if m.coin() {
		from, to = to, from
	}
	if m.coin() {
		return cut(ctx, from, to)
	}
	return holdRequests(ctx, from, to...)
}

// cutLink parts two nodes that both still reach the rest.
func (m *nemesis) cutLink(ctx context.Context, victim *node) error {
	one, other := []*node{victim}, []*node{m.pick(without(m.members(), victim))}
	return errors.Join(cut(ctx, one, other), cut(ctx, other, one))
}

// loseReplies drops answers to callers, and holds up those that the victim gives to its peers.
func (m *nemesis) loseReplies(ctx context.Context, victim *node) error {
	m.load.losingReplies.Store(true)
	return setAll(ctx, without(m.members(), victim), func(s *inject.Settings) { s.HoldReceived = append(s.HoldReceived, victim.Raft) })
}

func (*nemesis) lowerDisk(ctx context.Context, victim *node) error {
	return victim.set(ctx, func(s *inject.Settings) { s.LowDisk = true })
}

func (m *nemesis) misleadClock(ctx context.Context, victim *node) error {
	// Beyond any step of the other clocks, so that the old report of one never sides with it.
	wrong := m.between(time.Hour, 48*time.Hour)
	if m.coin() {
		wrong = -wrong
	}
	return victim.set(ctx, func(s *inject.Settings) { s.ClockOffset += wrong })
}

// stepAhead lets keys expire and be compacted. It stays well short of a leap, which would stop compaction.
func (m *nemesis) stepAhead(ctx context.Context, _ *node) error {
	return m.stepClocks(ctx, m.between(100*time.Second, 150*time.Second))
}

// stepBack makes compacted envelopes look valid again.
func (m *nemesis) stepBack(ctx context.Context, _ *node) error {
	return m.stepClocks(ctx, -m.between(20*time.Second, 100*time.Second))
}

func (m *nemesis) replaceMember(ctx context.Context, victim *node) error {
	if m.coin() {
		victim.Kill()
	}
	return m.replace(ctx, victim)
}

// resize goes from three nodes to five, or from five to three.
func (m *nemesis) resize(ctx context.Context, victim *node) error {
	if vacant := without(m.places, m.members()...); len(vacant) > 0 {
		return errors.Join(m.join(ctx, vacant[0]), m.join(ctx, vacant[1]))
	}
	if err := m.remove(ctx, victim); err != nil {
		return err
	}
	return m.remove(ctx, m.pick(m.members()))
}
