package server

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/limit"
)

const (
	attemptBytes = 16
	// recheckFor bounds how long a call goes on being checked again while policy keeps changing.
	recheckFor = 3 * time.Second
	// spreadWait is how long an answer waits for late labels to reach its subject.
	spreadWait = 100 * time.Millisecond
	// checkChunk is the fewest envelopes that are worth a goroutine, and how many are verified at once.
	checkChunk = 32
)

// method is one of the four calls that write. A single call is a batch of one.
type method[Req request, Resp any] struct {
	name string
	// validate checks what no policy or token bears on.
	validate func(Req) error
	// check judges the call under a session. It adds at most one command, and fills in what it can
	// of the response.
	check func(session, *call[Req, Resp], *fsm.Batch) *connect.Error
	// verify, if set, does the costly part of check beforehand, for a few calls at once.
	verify func(session, []*call[Req, Resp])
	// finish completes the response from the command's result.
	finish func(*call[Req, Resp], *fsm.Result)
	// outcome names the answer, for metrics. It may be nil.
	outcome func(*call[Req, Resp]) outcomeKey
}

type request interface{ GetAttemptId() []byte }

type call[Req, Resp any] struct {
	req Req
	// attempt is the caller's, or else one made here, since the node too retries across elections.
	attempt []byte
	// subject is set if the answer carries its taint.
	subject   *ledgerv1.Subject
	commanded bool
	// receiver and verified are what verify leaves for check, unless it sets err.
	receiver *fsm.Receiver
	verified *envelope.Verification

	resp Resp
	err  *connect.Error
}

func (c *call[Req, Resp]) result() (*Resp, *ledgerv1.CallError) {
	if c.err != nil {
		return nil, &ledgerv1.CallError{Code: c.err.Code().String(), Message: c.err.Message()}
	}
	return &c.resp, nil
}

func (m *method[Req, Resp]) one(ctx context.Context, s *Server, req Req) (*Resp, error) {
	calls, err := m.many(ctx, s, []Req{req})
	if err != nil {
		return nil, err
	}
	if calls[0].err != nil {
		return nil, calls[0].err
	}
	return &calls[0].resp, nil
}

// many answers each call, or fails as a whole when the cluster cannot decide.
func (m *method[Req, Resp]) many(ctx context.Context, s *Server, reqs []Req) ([]call[Req, Resp], error) {
	start := time.Now()
	if len(reqs) > limit.BatchCalls {
		return nil, badRequest(&limit.Error{What: "the batch", Max: limit.BatchCalls, Unit: "calls"})
	}
	calls, open := m.prepare(reqs)
	for len(open) > 0 {
		var err error
		if open, err = m.decide(ctx, s, open); err == nil && len(open) > 0 && time.Since(start) > recheckFor {
			err = connect.Errorf(connect.CodeUnavailable, "policy or tokens kept changing while the call was checked; try again")
		}
		if err != nil {
			s.metrics.fail(m.name, coded(err).Code(), len(reqs))
			return nil, err
		}
	}
	for i := range calls {
		if c := &calls[i]; c.err != nil {
			s.metrics.fail(m.name, c.err.Code(), 1)
		} else if m.outcome != nil {
			s.metrics.outcomes.add(m.outcome(c))
		}
	}
	s.metrics.observe(m.name, time.Since(start))
	return calls, nil
}

// prepare returns every call, and those that are well formed.
func (m *method[Req, Resp]) prepare(reqs []Req) (calls []call[Req, Resp], open []*call[Req, Resp]) {
	calls, open = make([]call[Req, Resp], len(reqs)), make([]*call[Req, Resp], 0, len(reqs))
	for i, req := range reqs {
		c := &calls[i]
		c.req, c.attempt = req, req.GetAttemptId()
		err := m.validate(req)
		switch {
		case len(c.attempt) == 0:
			c.attempt = make([]byte, attemptBytes)
			rand.Read(c.attempt)
		case len(c.attempt) != attemptBytes:
			err = fmt.Errorf("attemptId has %d bytes; it must be %d random ones, in base64", len(c.attempt), attemptBytes)
		}
		if err != nil {
			c.err = badRequest(err)
		} else {
			open = append(open, c)
		}
	}
	return calls, open
}

// decide checks the calls under the revision that this node has, and returns those that must be
// checked again because it was not the current one. No answer rests on an outdated revision: either
// fsm accepted a command that named it, or a barrier showed that it still stands.
func (m *method[Req, Resp]) decide(ctx context.Context, s *Server, open []*call[Req, Resp]) (again []*call[Req, Resp], err error) {
	sess := s.session(ctx)
	batch, err := m.checkAll(ctx, s, sess, open)
	if err != nil {
		return nil, err
	}
	confirmed := false
	if batch.Count > 0 {
		if again, err = m.commit(ctx, s, batch, open); err != nil {
			return nil, err
		}
		confirmed = len(again) < batch.Count
	}
	if confirmed && len(again) == 0 {
		return nil, nil
	}
	if err := s.node.Barrier(ctx); err != nil {
		return nil, err
	}
	if !confirmed && s.machine.Admin().Revision != sess.admin.Revision {
		return open, nil
	}
	return again, nil
}

func (m *method[Req, Resp]) checkAll(ctx context.Context, s *Server, sess session, open []*call[Req, Resp]) (fsm.Batch, error) {
	if m.verify == nil {
		return m.checkEach(sess, open), nil
	}
	if err := s.takeCore(ctx); err != nil {
		return fsm.Batch{}, err
	}
	// The calls are shared among the cores that are idle now.
	cores := 1
	for cores < len(open)/checkChunk && s.tryCore() {
		cores++
	}
	parts := make([]fsm.Batch, cores)
	checkPart := func(i int) {
		defer func() { <-s.cores }()
		parts[i] = m.checkEach(sess, open[i*len(open)/cores:(i+1)*len(open)/cores])
	}
	var others sync.WaitGroup
	for i := 1; i < cores; i++ {
		others.Go(func() { checkPart(i) })
	}
	checkPart(0)
	others.Wait()
	return fsm.Concat(parts), nil
}

func (m *method[Req, Resp]) checkEach(sess session, calls []*call[Req, Resp]) (batch fsm.Batch) {
	for chunk := range slices.Chunk(calls, checkChunk) {
		for _, c := range chunk {
			*c = call[Req, Resp]{req: c.req, attempt: c.attempt}
		}
		if m.verify != nil {
			m.verify(sess, chunk)
		}
		for _, c := range chunk {
			before := batch.Count
			c.err = m.check(sess, c, &batch)
			c.commanded, c.verified = batch.Count > before, nil
			if c == calls[0] {
				batch.Expect(len(calls))
			}
		}
	}
	return batch
}

// commit submits the batch, and finishes the calls whose commands were not stale.
func (m *method[Req, Resp]) commit(ctx context.Context, s *Server, batch fsm.Batch, open []*call[Req, Resp]) (stale []*call[Req, Resp], err error) {
	if err := s.node.Room(); err != nil {
		return nil, err
	}
	receipt, err := s.node.Submit(ctx, batch)
	if err != nil {
		return nil, err
	}
	var settleBy time.Time
	results := receipt.Results
	for _, c := range open {
		if !c.commanded {
			continue
		}
		result := &results[0]
		results = results[1:]
		switch result.Code {
		case fsm.Stale:
			stale = append(stale, c)
			continue
		case fsm.NoTime:
			return nil, resultError(result)
		}
		if c.subject != nil && result.Taint != nil && result.Taint.Pending {
			if settleBy.IsZero() {
				settleBy = time.Now().Add(spreadWait)
			}
			result.Taint = s.settle(ctx, settleBy, receipt.Index, c.subject, *result.Taint)
		}
		if c.err = resultError(result); c.err == nil {
			m.finish(c, result)
		}
	}
	return stale, nil
}

// settle waits for earlier label changes to reach a subject. If they do not, the labels that were
// known at the commit stand, marked incomplete.
func (s *Server) settle(ctx context.Context, by time.Time, index uint64, subject *ledgerv1.Subject, known fsm.Taint) *fsm.Taint {
	ctx, cancel := context.WithDeadline(ctx, by)
	defer cancel()
	if s.machine.WaitApplied(ctx, index) == nil {
		if settled, err := s.machine.Settled(ctx, subject); err == nil {
			return &settled
		}
	}
	known.Incomplete = true
	return &known
}

// results makes a batch's results, in two allocations.
func results[Result, Call any](calls []Call, fill func(*Result, *Call)) []*Result {
	all, pointers := make([]Result, len(calls)), make([]*Result, len(calls))
	for i := range calls {
		pointers[i] = &all[i]
		fill(&all[i], &calls[i])
	}
	return pointers
}
