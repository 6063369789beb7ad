package faults

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/faults/inject"
)

func TestALeaderThatWasPausedAndDeposedGivesNoStaleAnswer(t *testing.T) {
	s := newScene(t, 3, usualLog)
	head, followers := s.roles()
	var calls sync.WaitGroup
	askMany := func(message ticket) {
		for range 16 {
			s.askAboutSpent(&calls, head, message)
		}
	}
	// These leave connections open, so that the next calls race with its finding that its lease has run out.
	earlier := s.spent(head, time.Hour)
	head.pause()
	askMany(earlier)
	head.resume()
	calls.Wait()

	// Cut off as well, it cannot learn of its successor when it wakes.
	s.must(s.isolate(s.ctx, head))
	head.pause()
	message := s.spent(followers[0], time.Hour)
	askMany(message)
	head.resume()
	calls.Wait()

	s.settle()
	s.expect(head, message, envelope.Replayed)
	s.onlyRecord(head, message)
}

func TestARestartedNodeDoesNotAnswerFromItsOldOrEmptyState(t *testing.T) {
	s := newScene(t, 3, usualLog)
	head, followers := s.roles()
	victim := followers[0]
	for _, emptied := range []bool{false, true} {
		victim.Kill()
		message := s.spent(head, time.Hour)
		// It can ask the others, and they cannot send it what it has missed.
		s.must(holdRequests(s.ctx, without(s.members(), victim), victim))
		if emptied {
			s.must(s.replace(s.ctx, victim))
		} else {
			s.must(victim.Start())
		}
		s.awaitOutage(victim, "the ledger is unavailable")

		var calls sync.WaitGroup
		s.askAboutSpent(&calls, victim, message)
		calls.Wait()

		// More calls meet it at each stage of catching up.
		s.must(release(s.ctx, s.members()...))
		s.await(func() error {
			s.askAboutSpent(&calls, victim, message)
			_, err := victim.authorizations(s.ctx, message)
			return err
		})
		calls.Wait()
		s.expect(victim, message, envelope.Replayed)
		s.settle()
	}
}

func TestAFollowerThatLagsWaitsBeforeItReads(t *testing.T) {
	s := newScene(t, 3, usualLog)
	head, followers := s.roles()
	// Until its election timeout, the follower still knows the leader, and its barriers commit.
	s.must(holdRequests(s.ctx, []*node{head}, followers[0]))
	var calls sync.WaitGroup
	s.askAboutSpent(&calls, followers[0], s.spent(head, time.Hour))
	calls.Wait()
	s.settle()
}

func TestNoCallInFlightOnAFollowerOutlivesItsKeyOrToken(t *testing.T) {
	parallel(t)
	t.Run("key", func(t *testing.T) {
		s := newScene(t, 3, usualLog)
		_, followers := s.roles()
		late := s.newMessage(time.Hour)
		s.removeWithCallsInFlight(followers[0], followers[0], func(*node) { s.must(s.pinNewKey(s.ctx)) })
		s.expect(followers[0], late, envelope.UntrustedIssuer)
		s.spent(followers[0], time.Hour)
	})
	t.Run("token", func(t *testing.T) {
		s := newScene(t, 3, usualLog)
		head, followers := s.roles()
		const name, secret = "receiver", "a-secret-of-twenty-characters"
		s.createToken(head, name, secret)
		holder := s.withToken(followers[0], secret)
		s.spent(holder, time.Hour)
		s.removeWithCallsInFlight(followers[0], holder, func(through *node) { s.revokeToken(through, name) })
		s.expectUnknownToken(holder)
	})
}

// removeWithCallsInFlight has a follower check calls under a policy that it does not know to be out
// of date. Some begin before the removal and some after, and all reach the leader after it.
func (s *scene) removeWithCallsInFlight(follower, caller *node, remove func(through *node)) {
	var messages []ticket
	for range 8 {
		messages = append(messages, s.newMessage(time.Hour))
	}
	var calls sync.WaitGroup
	sendAll := func(messages []ticket) {
		for _, message := range messages {
			// The log shows what became of each, answered or not.
			s.send(&calls, func(ctx context.Context) { _, _ = caller.spend(ctx, message, newAttempt()) })
		}
	}
	others := without(s.members(), follower)
	s.must(holdRequests(s.ctx, []*node{follower}, others...))
	s.must(holdRequests(s.ctx, others, follower))
	sendAll(messages[:4])
	remove(others[0])
	sendAll(messages[4:])
	s.must(release(s.ctx, follower))
	calls.Wait()
	s.settle()
	for i, message := range messages {
		if read := mustAnswer(s, follower.ledger.GetProvenance, &ledgerv1.GetProvenanceRequest{Subject: message.subject()}); read.Known {
			s.t.Errorf("message %d was authorized after the removal: %v", i, read.Records)
		}
	}
}

func TestAnAttemptWinsAgainAfterTheLeaderDiesBetweenCommitAndReply(t *testing.T) {
	s := newScene(t, 3, usualLog)
	head, followers := s.roles()
	asked, witness := followers[0], followers[1]
	message, attempt := s.newMessage(10*time.Minute), newAttempt()
	// The link must be up before its replies are held, or the call would not get through it.
	s.spent(asked, time.Hour)
	s.must(asked.set(s.ctx, func(f *inject.Settings) { f.HoldReceived = []string{head.Raft} }))

	var calls sync.WaitGroup
	var ended atomic.Bool
	s.send(&calls, func(ctx context.Context) {
		defer ended.Store(true)
		if v, err := asked.spend(ctx, message, attempt); err == nil && !v.won() {
			t.Errorf("the node's own retry got %+v", v)
		}
	})
	s.await(func() error {
		if records, _ := witness.authorizations(s.ctx, message); len(records) > 0 {
			return nil
		}
		if ended.Load() {
			// An election swallowed the call, so the same attempt goes in another way.
			s.expectAttempt(witness, message, attempt, authorized)
		}
		return errors.New("the call has not committed")
	})
	head.Kill()
	calls.Wait()
	s.settle()

	won := s.onlyRecord(witness, message).Position
	expectWin := func(others envelope.Reason) {
		for _, n := range s.members() {
			if again := s.expectAttempt(n, message, attempt, authorized); again.position != won {
				t.Errorf("%s names record %d, want %d", n, again.position, won)
			}
			s.expect(n, message, others)
		}
	}
	expectWin(envelope.Replayed)
	// After a leap the key is kept for an hour, however slowly this test runs.
	s.stepTo(message.validUntil.Add(15 * time.Second))
	expectWin(envelope.Expired)
	s.onlyRecord(head, message)
}

func release(ctx context.Context, nodes ...*node) error {
	return setAll(ctx, nodes, func(f *inject.Settings) { f.HoldSent, f.HoldReceived = nil, nil })
}

// withToken is the same node, called with another token.
func (s *scene) withToken(n *node, token string) *node {
	other := &node{Node: n.Node}
	other.connect(s.transport, token)
	return other
}

// createToken and revokeToken may find that a try which got no answer has done their work.
func (s *scene) createToken(through *node, name, secret string) {
	req := &ledgerv1.CreateTokenRequest{Name: name, Secret: secret, Roles: []string{"receiver"}, Recipients: []string{signedRecipient}}
	if _, err := answer(s, through.admin.CreateToken, req); connect.CodeOf(err) != connect.CodeAlreadyExists {
		s.must(err)
	}
}

func (s *scene) revokeToken(through *node, name string) {
	if _, err := answer(s, through.admin.RevokeToken, &ledgerv1.RevokeTokenRequest{Name: name}); connect.CodeOf(err) != connect.CodeNotFound {
		s.must(err)
	}
}

func (s *scene) expectUnknownToken(n *node) {
	s.t.Helper()
	_, err := answer(s, n.ledger.GetPolicy, &ledgerv1.GetPolicyRequest{Recipient: signedRecipient})
	if connect.CodeOf(err) != connect.CodeUnauthenticated {
		s.t.Errorf("%s answered a dead token with %v", n, err)
	}
}
