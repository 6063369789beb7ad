package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
)

const (
	// tryTimeout is short, so that callers give up on calls that may yet commit.
	tryTimeout = time.Second
	maxTries   = 8
	// keptAfterExpiry is how long the ledger promises to remember a key that has expired.
	keptAfterExpiry = time.Minute
)

var errReplyLost = errors.New("the harness dropped the reply")

// episode is all the calls about one ticket that overlap in time. Its history is checked and dropped
// when it ends, so a run of any length needs the same memory.
type episode struct {
	*load
	ticket ticket

	mu       sync.Mutex
	random   *rand.Rand
	attempts int
	history  []porcupine.Operation
	// spent is what is known of the win, for a later episode to start from.
	spent ticketState
}

func (e *episode) intN(n int) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.random.IntN(n)
}

// playFresh races attempts, notes and reads on a new ticket, and then looks at what they left.
func (e *episode) playFresh(ctx context.Context) {
	var racers sync.WaitGroup
	for range 1 + e.intN(3) {
		racers.Go(func() { e.spend(ctx) })
	}
	if e.ticket.message != nil {
		for note := range e.intN(3) {
			racers.Go(func() { e.note(ctx, 1<<note) })
		}
		racers.Go(func() { e.read(ctx) })
	}
	racers.Wait()
	if e.ticket.message != nil {
		e.read(ctx)
	}
	e.spend(ctx)
}

// playAgain replays a ticket that an earlier episode saw spent.
func (e *episode) playAgain(ctx context.Context, earlier ticketState) {
	e.attempts = earlier.winner
	e.history = append(e.history, porcupine.Operation{
		Input: spendOp{attempt: earlier.winner, verdict: verdict{position: earlier.position}}, Metadata: "earlier",
	})
	e.spend(ctx)
}

func (e *episode) check() error {
	if !porcupine.CheckOperations(ticketModel, e.history) {
		return violation("the history of %s is not linearizable:%s", e.ticket.id, describeHistory(e.history))
	}
	return nil
}

// try makes one call and adds it to the history. If the call gets no answer, the history gets
// unanswered instead, unless that is nil.
func (e *episode) try(ctx context.Context, via fmt.Stringer, unanswered operation, call func(context.Context) (operation, error)) bool {
	entry := porcupine.Operation{Call: e.elapsed(), Metadata: via}
	op, err := call(ctx)
	entry.Input, entry.Return = op, e.elapsed()
	if err == nil && e.losingReplies.Load() && e.intN(2) == 0 {
		err = errReplyLost
	}
	e.count(op, err)
	if err != nil {
		entry.Input, entry.Return = unanswered, never
		if ctx.Err() == nil && !client.Unavailable(err) && !errors.Is(err, errReplyLost) {
			e.oddError(err)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if entry.Input != nil {
		e.history = append(e.history, entry)
	}
	return err == nil
}

// persist calls random nodes until one answers, and now and then once more. One unanswered entry
// stands for all: the first may take effect at any time that a later one could.
func (e *episode) persist(ctx context.Context, unanswered operation, call func(context.Context, *node) (operation, error)) {
	for range maxTries {
		members := e.cluster.members()
		n := members[e.intN(len(members))]
		answered := e.try(ctx, n, unanswered, func(ctx context.Context) (operation, error) {
			ctx, cancel := context.WithTimeout(ctx, tryTimeout)
			defer cancel()
			return call(ctx, n)
		})
		if answered && e.intN(8) != 0 || !answered && !sleep(ctx, 50*time.Millisecond) {
			return
		}
		if !answered {
			unanswered = nil
		}
	}
}

type goClient struct{}

func (goClient) String() string { return "the Go client" }

func (e *episode) spend(ctx context.Context) {
	e.mu.Lock()
	e.attempts++
	number := e.attempts
	e.mu.Unlock()
	unanswered := spendOp{attempt: number, unanswered: true}
	if e.intN(3) == 0 {
		e.try(ctx, goClient{}, unanswered, func(ctx context.Context) (operation, error) {
			v, err := e.cluster.spend(ctx, e.ticket)
			return e.spendAnswer(number, v, err)
		})
		return
	}
	attempt := newAttempt()
	e.persist(ctx, unanswered, func(ctx context.Context, n *node) (operation, error) {
		v, err := n.spend(ctx, e.ticket, attempt)
		return e.spendAnswer(number, v, err)
	})
}

func (e *episode) spendAnswer(attempt int, v verdict, err error) (operation, error) {
	if err != nil {
		return nil, err
	}
	if v.won() || v.reason == envelope.Replayed {
		e.mu.Lock()
		e.spent = ticketState{winner: 1, position: v.position}
		e.mu.Unlock()
		e.expect(v.position, audit.KindAuthorized, e.ticket.id)
	}
	// Ledger time rests on polls, whose delays on a busy machine put it a little off.
	sinceExpiry := e.cluster.clock.latest().Sub(e.ticket.validUntil) + 2*time.Second
	return spendOp{attempt: attempt, verdict: v, mayHaveExpired: sinceExpiry >= 0, mayBeForgotten: sinceExpiry >= keptAfterExpiry}, nil
}

func (e *episode) note(ctx context.Context, note uint8) {
	req := &ledgerv1.RecordRequest{
		Agent: signedRecipient, Subject: e.ticket.subject(), Labels: []string{strconv.Itoa(int(note))}, AttemptId: newAttempt(),
	}
	e.persist(ctx, noteOp{note}, func(ctx context.Context, n *node) (operation, error) {
		resp, err := n.ledger.Record(ctx, req)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(resp.Labels, req.Labels[0]) {
			e.fail(violation("%s recorded the label %s on %s, and answered %v", n, req.Labels[0], e.ticket.id, resp.Labels))
		}
		e.expect(resp.Position, audit.KindDerived, e.ticket.id)
		return noteOp{note}, nil
	})
}

func (e *episode) read(ctx context.Context) {
	e.persist(ctx, nil, func(ctx context.Context, n *node) (operation, error) {
		resp, err := n.ledger.GetProvenance(ctx, &ledgerv1.GetProvenanceRequest{Subject: e.ticket.subject()})
		var op readOp
		for _, r := range resp.GetRecords() {
			switch r.Kind {
			case audit.KindAuthorized:
				op.authorized = append(op.authorized, r.Position)
			case audit.KindDerived:
				note, _ := strconv.Atoi(r.Labels[0])
				op.repeated = op.repeated || op.notes&uint8(note) != 0
				op.notes |= uint8(note)
				if !slices.Contains(resp.Labels, r.Labels[0]) && !resp.Incomplete {
					e.fail(violation("%s lists record %d of %s, and leaves its label out of %v", n, r.Position, e.ticket.id, resp.Labels))
				}
			}
		}
		return op, err
	})
}
