package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
)

// authorized is the reason of a verdict that is a win.
const authorized envelope.Reason = ""

// scene is a cluster in which a test stages one fault. A busy machine adds elections of its own, so no
// test may fail because the leader changed.
type scene struct {
	*cluster
	t   *testing.T
	ctx context.Context
	dir string
}

func newScene(t *testing.T, nodes int, retainLogBytes func() int64) *scene {
	parallel(t)
	s := &scene{t: t, ctx: t.Context(), dir: t.TempDir()}
	var err error
	s.cluster, err = startCluster(s.ctx, nodeBinary, s.dir, nodes, retainLogBytes)
	must(t, err)
	t.Cleanup(func() {
		if s.close(); t.Failed() {
			for _, n := range s.members() {
				t.Logf("the log of %s ends:\n%s", n, n.lastWords())
			}
		}
	})
	return s
}

func (s *scene) must(err error) {
	s.t.Helper()
	must(s.t, err)
}

func (s *scene) await(condition func() error) {
	s.t.Helper()
	s.must(await(s.ctx, condition))
}

// answer asks again for as long as the ledger is unavailable.
func answer[Req, Resp any](s *scene, call func(context.Context, *Req) (*Resp, error), req *Req) (resp *Resp, err error) {
	s.t.Helper()
	s.await(func() error {
		if resp, err = call(s.ctx, req); client.Unavailable(err) {
			return err
		}
		return nil
	})
	return resp, err
}

func mustAnswer[Req, Resp any](s *scene, call func(context.Context, *Req) (*Resp, error), req *Req) *Resp {
	s.t.Helper()
	resp, err := answer(s, call, req)
	s.must(err)
	return resp
}

func (s *scene) roles() (head *node, followers []*node) {
	s.t.Helper()
	head, err := leader(s.ctx, s.members())
	s.must(err)
	return head, without(s.members(), head)
}

func (s *scene) status(n *node) *ledgerv1.GetStatusResponse {
	s.t.Helper()
	return mustAnswer(s, n.admin.GetStatus, &ledgerv1.GetStatusRequest{})
}

// signedReceiver is the node's view of the receiver of messages.
func (s *scene) signedReceiver(n *node) *ledgerv1.ReceiverStatus {
	s.t.Helper()
	receivers := s.status(n).Receivers
	return receivers[slices.IndexFunc(receivers, func(r *ledgerv1.ReceiverStatus) bool { return r.Recipient == signedRecipient })]
}

// expectAttempt repeats one attempt until the node gives a verdict.
func (s *scene) expectAttempt(n *node, t ticket, attempt []byte, want envelope.Reason) (v verdict) {
	s.t.Helper()
	s.await(func() (err error) {
		v, err = n.spend(s.ctx, t, attempt)
		return err
	})
	if v.reason != want {
		s.t.Fatalf("%s answered %+v, want the reason %q", n, v, want)
	}
	return v
}

func (s *scene) expect(n *node, t ticket, want envelope.Reason) verdict {
	s.t.Helper()
	return s.expectAttempt(n, t, newAttempt(), want)
}

// spent returns a new message that has been authorized.
func (s *scene) spent(through *node, lifetime time.Duration) ticket {
	s.t.Helper()
	t := s.newMessage(lifetime)
	s.expect(through, t, authorized)
	return t
}

// awaitOutage waits until the node turns a ticket away as unavailable, with the given words.
func (s *scene) awaitOutage(n *node, words string) {
	s.t.Helper()
	s.await(func() error {
		v, err := n.spend(s.ctx, s.newKey(time.Minute), newAttempt())
		if !client.Unavailable(err) || !strings.Contains(err.Error(), words) {
			return errors.Join(fmt.Errorf("%s answered %+v, want an outage that says %q", n, v, words), err)
		}
		return nil
	})
}

func (n *node) authorizations(ctx context.Context, t ticket) ([]*ledgerv1.Record, error) {
	resp, err := n.ledger.GetProvenance(ctx, &ledgerv1.GetProvenanceRequest{Subject: t.subject()})
	return slices.DeleteFunc(resp.GetRecords(), func(r *ledgerv1.Record) bool { return r.Kind != audit.KindAuthorized }), err
}

// onlyRecord returns the one record that authorized a message.
func (s *scene) onlyRecord(n *node, t ticket) *ledgerv1.Record {
	s.t.Helper()
	var records []*ledgerv1.Record
	s.await(func() (err error) {
		records, err = n.authorizations(s.ctx, t)
		return err
	})
	if len(records) != 1 {
		s.t.Fatalf("%s lists %d authorized records, want one: %v", n, len(records), records)
	}
	return records[0]
}

// askAboutSpent sends a read and a replay of a spent message, and returns once both are on the wire. The
// node may fail to answer; it may not answer as if the message were new.
func (s *scene) askAboutSpent(calls *sync.WaitGroup, n *node, t ticket) {
	s.send(calls, func(ctx context.Context) {
		if records, err := n.authorizations(ctx, t); err == nil && len(records) != 1 {
			s.t.Errorf("%s lists %d authorized records of a spent message", n, len(records))
		}
	})
	s.send(calls, func(ctx context.Context) {
		if v, err := n.spend(ctx, t, newAttempt()); err == nil && v.reason != envelope.Replayed {
			s.t.Errorf("%s answered a replay with %+v", n, v)
		}
	})
}

// send starts a call, and returns once its request has been written or it has failed.
func (s *scene) send(calls *sync.WaitGroup, call func(context.Context)) {
	written := make(chan struct{})
	wrote := sync.OnceFunc(func() { close(written) })
	calls.Go(func() {
		defer wrote()
		call(httptrace.WithClientTrace(s.ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { wrote() }}))
	})
	<-written
}

// step moves every clock, and waits until ledger time has followed on every member.
func (s *scene) step(by time.Duration) {
	s.t.Helper()
	const near = 10 * time.Second
	s.must(s.stepClocks(s.ctx, by))
	for _, n := range s.members() {
		s.await(func() error {
			status := s.status(n)
			astray := slices.ContainsFunc(status.Nodes, func(peer *ledgerv1.Node) bool {
				return !peer.Reachable || peer.ClockOffset.AsDuration().Abs() > near
			})
			if astray || status.LedgerTime.AsTime().Sub(s.clock.now()).Abs() > near {
				return fmt.Errorf("ledger time has not followed the clocks on %s: %v", n, status)
			}
			return nil
		})
	}
}

func (s *scene) stepTo(t time.Time) {
	s.t.Helper()
	s.step(t.Sub(s.clock.now()))
}

// withLoad runs script while checked calls flow, and then makes the checks that end a run.
func (s *scene) withLoad(script func(*load)) {
	s.t.Helper()
	started, finished, result := make(chan *load), make(chan struct{}), make(chan error, 1)
	go func() {
		result <- s.underLoad(s.ctx, Options{Dir: s.dir, Seed: 1, EpisodesPerSecond: 40}, new(Report), func(_ context.Context, l *load) error {
			started <- l
			<-finished
			return nil
		})
	}()
	select {
	case l := <-started:
		defer func() {
			close(finished)
			if err := <-result; err != nil {
				s.t.Error(err)
			}
		}()
		script(l)
	case err := <-result:
		s.t.Fatal(err)
	}
}

// awaitWins waits until the load has spent so many more tickets.
func (s *scene) awaitWins(l *load, more int) {
	s.t.Helper()
	_, before := l.tally()
	s.await(func() error {
		if _, now := l.tally(); now["won"] < before["won"]+more {
			return fmt.Errorf("the calls went from %v to %v, want %d more wins", before, now, more)
		}
		return nil
	})
}

// expectExit checks that the node stops, and that its message has the given words.
func (s *scene) expectExit(n *node, words string) {
	s.t.Helper()
	message, err := n.explainedExit(s.ctx)
	if s.must(err); !strings.Contains(message, words) {
		s.t.Fatalf("%s stopped with %q, want %q", n, message, words)
	}
}

// settle ends every fault, and checks that all members reach one state hash.
func (s *scene) settle() {
	s.t.Helper()
	s.must(s.heal(s.ctx))
	_, err := s.converge(s.ctx)
	s.must(err)
}
