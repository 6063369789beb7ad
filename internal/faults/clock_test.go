package faults

import (
	"errors"
	"fmt"
	"testing"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/faults/inject"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

func TestALeaderWhoseClockIsADayOffChangesNothing(t *testing.T) {
	s := newScene(t, 3, usualLog)
	for _, wrong := range []time.Duration{day, -day} {
		head, followers := s.roles()
		victim, other := followers[0], followers[1]
		before := s.spent(head, time.Hour)
		s.must(victim.set(s.ctx, func(f *inject.Settings) { f.ClockOffset = wrong }))

		// Of the two that are left, only the victim has the whole log, so it must lead.
		other.Kill()
		mustAnswer(s, victim.ledger.GetCheckpoint, &ledgerv1.GetCheckpointRequest{})
		head.Kill()
		s.must(other.Start())
		s.awaitOutage(victim, "no majority of the voters' clocks agree")

		s.must(head.Start())
		s.expect(victim, before, envelope.Replayed)
		s.expect(victim, s.newKey(-time.Minute), envelope.Expired)
		if stamp := s.onlyRecord(victim, s.spent(victim, time.Hour)).Time.AsTime(); time.Since(stamp).Abs() > time.Hour {
			t.Errorf("a leader whose clock is %s off dated a record %s", wrong, stamp)
		}
		if s.status(victim).CompactionWaits {
			t.Errorf("a leader whose clock is %s off made ledger time leap", wrong)
		}
		s.settle()
		s.step(0)
	}
}

func TestServiceResumesByItselfAfterEveryClockLeapsAYearForTenMinutes(t *testing.T) {
	s := newScene(t, 3, usualLog)
	n := s.members()[0]
	s.withLoad(func(l *load) {
		s.awaitWins(l, 20)
		before, unsent := s.spent(n, time.Hour), s.newMessage(time.Hour)
		s.step(year)
		during := s.spent(n, 4*time.Minute)
		for range 4 {
			s.step(150 * time.Second)
			s.awaitWins(l, 20)
			s.expect(n, before, envelope.Expired)
		}
		s.step(-year)
		s.expect(n, before, envelope.Replayed)
		s.expect(n, during, envelope.NotYetValid)
		s.expect(n, unsent, authorized)
		s.spent(n, 5*time.Minute)
		s.awaitWins(l, 20)
	})
}

func TestAForgottenEnvelopeStaysDeadWhenEveryClockGoesBackAnHour(t *testing.T) {
	s := newScene(t, 3, usualLog)
	n := s.members()[0]
	// A key has no issue time, so nothing but the floor can refuse it.
	forgotten := s.newKey(time.Minute)
	s.expect(n, forgotten, authorized)
	s.stepTo(forgotten.validUntil.Add(2 * time.Minute))
	s.await(func() error {
		for _, r := range s.status(n).Receivers {
			if r.LiveKeys > 0 {
				return fmt.Errorf("not compacted yet: %v", r)
			}
		}
		return nil
	})
	kept := s.spent(n, time.Hour)
	s.withLoad(func(l *load) {
		s.awaitWins(l, 20)
		s.step(-time.Hour)
		for _, n := range s.members() {
			s.expect(n, forgotten, envelope.Expired)
			s.expect(n, kept, envelope.NotYetValid)
		}
		s.step(time.Hour)
		s.expect(n, forgotten, envelope.Expired)
		s.expect(n, kept, envelope.Replayed)
		s.awaitWins(l, 20)
	})
}

func TestElectionsMakeKeysExpireNeitherEarlyNorLate(t *testing.T) {
	s := newScene(t, 3, usualLog)
	n := s.members()[0]
	message := s.spent(n, 8*time.Minute)
	// No step is long enough to count as a leap, which would hold compaction back.
	electAt := func(sinceExpiry time.Duration) {
		s.stepTo(message.validUntil.Add(sinceExpiry))
		s.must(s.killLeader(s.ctx))
	}
	for _, left := range []time.Duration{6 * time.Minute, 4 * time.Minute, 2 * time.Minute} {
		electAt(-left)
		s.expect(n, message, envelope.Replayed)
	}
	electAt(15 * time.Second)
	s.expect(n, message, envelope.Expired)
	electAt(2 * time.Minute)
	for _, n := range s.members() {
		s.await(func() error {
			if r := s.signedReceiver(n); r.LiveKeys != 0 || r.Floor == nil {
				return errors.New("the key outlives its expiry and the minute after")
			}
			return nil
		})
	}
}
