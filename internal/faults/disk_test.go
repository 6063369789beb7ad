package faults

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/faults/inject"
	"github.com/replay-ledger/ledgerd/ledger"
)

func TestEveryAnsweredCallSurvivesAPowerLossOnAllNodes(t *testing.T) {
	// The nodes with a tiny log can no longer replay most of what their state holds.
	places := 0
	s := newScene(t, 3, func() int64 {
		if places++; places == 1 {
			return usualLog()
		}
		return tinyLog()
	})
	s.withLoad(func(l *load) {
		for losses, replayed := 0, false; losses < 2 || !replayed; losses++ {
			if losses == 10 {
				t.Fatal("the power went ten times, and no state fell behind its log")
			}
			s.awaitWins(l, 100)
			last := s.spent(s.members()[losses%3], time.Hour)
			s.must(powerOff(s.ctx, s.members()...))
			left, err := ledger.Check(s.members()[0].Dir)
			s.must(err)
			replayed = replayed || left.Applied+10 < left.LastEntry
			s.must(s.heal(s.ctx))
			for _, n := range s.members() {
				s.expect(n, last, envelope.Replayed)
			}
		}
	})
}

func TestNothingIsAuthorizedUntilAMajorityHasSyncedIt(t *testing.T) {
	s := newScene(t, 3, usualLog)
	for _, leaderSyncs := range []bool{true, false} {
		head, slow := s.roles()
		if !leaderSyncs {
			slow[0] = head
		}
		message, attempt := s.newMessage(time.Hour), newAttempt()
		s.must(setAll(s.ctx, slow, func(f *inject.Settings) { f.HoldSyncs = true }))
		if v, err := head.spend(s.ctx, message, attempt); err == nil {
			t.Errorf("%s answered %+v while %v could not sync", head, v, slow)
		}
		s.settle()
		s.expectAttempt(head, message, attempt, authorized)
	}
}

func TestANodeThatDiesWhileItInstallsASnapshotReachesItsPeersState(t *testing.T) {
	s := newScene(t, 3, usualLog)
	message, victim := s.spent(s.members()[0], time.Hour), s.members()[2]
	// Package fsm tries every step of an install. These fall around the switch to the new state, where
	// the state and the Raft log disagree.
	for i, nth := range []int{1, 2, 3, 6, 12} {
		s.must(s.remove(s.ctx, victim))
		crash := inject.Crash{Nth: nth, From: "state.next", PowerOff: i%2 == 1}
		s.must(victim.set(s.ctx, func(f *inject.Settings) { f.Crash = crash }))
		// A new member is always sent a snapshot.
		s.must(s.join(s.ctx, victim))
		s.await(func() error {
			if victim.Running() || strings.Count(victim.Log(), "inject: crashing before") != i+1 {
				return fmt.Errorf("it has not died at %+v", crash)
			}
			return nil
		})
		s.settle()
		s.expect(victim, message, envelope.Replayed)
	}
}

func TestDamagedFilesYieldNoWrongAnswer(t *testing.T) {
	parallel(t)
	// Some damage falls where nothing is kept, and shows nothing.
	for seed := range uint64(5) {
		report, err := Damage(t.Context(), Options{Binary: nodeBinary, Dir: t.TempDir(), Seed: seed, Faults: 3, EpisodesPerSecond: 20, Logf: t.Logf})
		if must(t, err); strings.Contains(report.String(), "stopped") {
			return
		}
	}
	t.Error("no damage stopped a node")
}

func TestAWipedNodeRefusesToStartAndCanJoinAsANewMember(t *testing.T) {
	s := newScene(t, 3, usualLog)
	victim := s.members()[1]
	message, oldID := s.spent(victim, time.Hour), s.status(victim).AnsweredBy
	victim.Kill()
	s.must(os.RemoveAll(victim.Dir))

	// Its settings still have the invite that it first joined with.
	s.must(victim.Start())
	s.expectExit(victim, "used up")
	victim.Env = nil
	s.must(victim.Start())
	s.expectExit(victim, "serve never creates a ledger")

	s.must(s.replace(s.ctx, victim))
	s.settle()
	if s.expect(victim, message, envelope.Replayed); s.status(victim).AnsweredBy == oldID {
		t.Error("it came back under the id whose votes it has forgotten")
	}
}

func TestAtTheDiskReserveCallsAreRefusedAndReadsGoOn(t *testing.T) {
	s := newScene(t, 3, usualLog)
	message, refused := s.spent(s.members()[0], time.Hour), s.newMessage(time.Hour)
	s.must(setAll(s.ctx, s.members(), func(f *inject.Settings) { f.LowDisk = true }))
	for _, n := range s.members() {
		s.awaitOutage(n, "below their reserve of free disk")
		if v, err := n.spend(s.ctx, refused, newAttempt()); err == nil {
			t.Errorf("%s answered %+v in its reserve", n, v)
		}
		s.onlyRecord(n, message)
	}
	s.createToken(s.members()[0], "made-in-the-reserve", "a-secret-of-twenty-characters")

	s.settle()
	s.expect(s.members()[0], refused, authorized)
	s.expect(s.members()[1], message, envelope.Replayed)
}

func TestANodeWhoseDiskIsFullStopsAndComesBackWhenThereIsRoom(t *testing.T) {
	s := newScene(t, 3, usualLog)
	_, followers := s.roles()
	victim := followers[0]
	s.withLoad(func(l *load) {
		s.must(victim.set(s.ctx, func(f *inject.Settings) { f.FullDisk = true }))
		s.expectExit(victim, "no space left on device")
		s.awaitWins(l, 20)
		s.must(victim.set(s.ctx, func(f *inject.Settings) { f.FullDisk = false }))
		s.must(victim.Start())
		s.must(s.heal(s.ctx))
	})
}

func TestANodeWhoseStateHasDivergedStopsForGood(t *testing.T) {
	s := newScene(t, 3, usualLog)
	head, followers := s.roles()
	victim, message := followers[0], s.spent(head, time.Hour)
	s.onlyRecord(victim, message)
	s.must(victim.Stop(s.ctx))

	// An entry that no other node has, with every checksum in order.
	machine, err := fsm.Open(fsm.Options{Dir: victim.Dir, Fail: func(err error) { panic(err) }})
	s.must(err)
	var batch fsm.Batch
	batch.Consume(machine.Admin().Revision, fsm.Spend{
		Slot: machine.Admin().Receiver(externalRecipient).Slot, Key: fsm.ExternalKey(externalRecipient, "stray"), ValidUntil: message.validUntil,
	})
	_, err = machine.Apply(machine.Applied().Index+1, fsm.Entry(fsm.Version, fsm.Stamp{Time: time.Now(), Agreed: true}, batch))
	s.must(errors.Join(err, machine.Close()))
	mustAnswer(s, head.ledger.GetCheckpoint, &ledgerv1.GetCheckpointRequest{})

	s.must(victim.Start())
	s.expectExit(victim, "its state hash differs")
	s.must(victim.Start())
	s.expectExit(victim, "it halted earlier")

	s.must(s.replace(s.ctx, victim))
	s.settle()
	s.expect(victim, message, envelope.Replayed)
}
