package ledgera2a

import (
	"context"
	"fmt"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/log"

	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/derivation"
	"github.com/replay-ledger/ledgerd/internal/inbound"
)

// eventsAhead is how far an executor may run ahead of the ledger. Events that wait are recorded together.
const eventsAhead = 256

// Track wraps an executor so that every Message, Task and Artifact that it produces carries the
// labels of its inputs, across a task's turns. It needs no envelopes.
//
// With a ledger, each derivation is recorded in agent's name before the output leaves, and the
// execution fails if it cannot be. With a nil ledger, labels still propagate.
func Track(next a2asrv.AgentExecutor, ledger *client.Client, agent string) a2asrv.AgentExecutor {
	return &tracker{next: next, newTurn: derivation.Recorder{Ledger: ledger, Agent: agent}.NewTurn}
}

// Executor is [Track] with the receiver's ledger. It also refuses to run a message that the
// receiver did not let through, so a transport that was left unprotected fails closed.
func (r *Receiver) Executor(next a2asrv.AgentExecutor) a2asrv.AgentExecutor {
	return &tracker{next: next, newTurn: r.core().NewTurn, needsVerdict: !r.core().Observing()}
}

type tracker struct {
	next         a2asrv.AgentExecutor
	newTurn      func() *derivation.Turn
	needsVerdict bool
}

type events = iter.Seq2[a2a.Event, error]

func (t *tracker) Execute(ctx context.Context, exec *a2asrv.ExecutorContext) events {
	return t.track(ctx, exec, t.next.Execute)
}

func (t *tracker) Cancel(ctx context.Context, exec *a2asrv.ExecutorContext) events {
	return t.track(ctx, exec, t.next.Cancel)
}

func (t *tracker) Cleanup(ctx context.Context, exec *a2asrv.ExecutorContext, result a2a.SendMessageResult, err error) {
	if cleaner, ok := t.next.(a2asrv.AgentExecutionCleaner); ok {
		cleaner.Cleanup(ctx, exec, result, err)
	}
}

func (t *tracker) track(ctx context.Context, exec *a2asrv.ExecutorContext, run a2asrv.AgentExecutorFunc) events {
	return func(yield func(a2a.Event, error) bool) {
		turn, err := t.begin(ctx, exec)
		if err != nil {
			yield(nil, err)
			return
		}
		ctx, cancel := context.WithCancel(context.WithValue(ctx, turnKey{}, turn))
		defer cancel()
		queue, done := make(chan *draft, eventsAhead), make(chan struct{})
		go func() {
			defer close(done)
			defer cancel()
			release(ctx, turn, queue, yield)
		}()
		// The executor stays on this goroutine, where the SDK catches its panics.
		defer func() {
			close(queue)
			<-done
		}()
		before := noteEarlier(exec)
		for event, err := range run(ctx, exec) {
			d := &draft{turn: turn, earlier: before, err: err}
			if err == nil {
				d.copyEvent(event)
			}
			select {
			case queue <- d:
			case <-done:
				return
			}
			if err != nil {
				return
			}
		}
	}
}

// begin takes in all that the executor is given.
func (t *tracker) begin(ctx context.Context, exec *a2asrv.ExecutorContext) (*derivation.Turn, error) {
	turn := t.newTurn()
	if m := exec.Message; m != nil {
		v := inbound.VerdictFrom(ctx)
		switch {
		case v != nil && v.MessageID == m.ID:
			turn.Add(v.Labels, v.Incomplete, messageSubject(m))
			turn.Add(messageLabels(m), false)
		case t.needsVerdict:
			return nil, fmt.Errorf("the message did not come through the receiver; protect every transport, "+
				"and in cluster mode use ledgera2a.ContextCodec: %w", a2a.ErrUnauthorized)
		default:
			if err := turn.TakeIn(ctx, messageInput(m)); err != nil {
				return nil, unrecorded(ctx, err)
			}
		}
	}
	for _, task := range exec.RelatedTasks {
		if err := takeIn(ctx, turn, task); err != nil {
			return nil, unrecorded(ctx, err)
		}
	}
	if task := exec.StoredTask; task != nil {
		turn.Add(taskLabels(task), false)
		for _, m := range task.History {
			if m != nil && m.Role == a2a.MessageRoleUser {
				turn.Add(nil, false, messageSubject(m))
			}
		}
		if err := turn.Resume(ctx, string(task.ID)); err != nil {
			return nil, unrecorded(ctx, err)
		}
	}
	return turn, nil
}

// unrecorded logs why the ledger failed. The SDK shows an executor's error to the sender, who must
// not learn where the ledger is.
func unrecorded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	log.Error(ctx, "cannot record a derivation", err)
	return fmt.Errorf("the agent cannot use its ledger: %w", a2a.ErrInternalError)
}

// release records and labels all the events that wait, and passes them on in order.
func release(ctx context.Context, turn *derivation.Turn, queue <-chan *draft, yield func(a2a.Event, error) bool) {
	for first := range queue {
		batch, outputs := []*draft{first}, first.outputs
		for range len(queue) {
			d := <-queue
			batch, outputs = append(batch, d), append(outputs, d.outputs...)
		}
		if err := turn.Record(ctx, outputs...); err != nil {
			yield(nil, unrecorded(ctx, err))
			return
		}
		for _, d := range batch {
			if d.label(); !yield(d.event, d.err) || d.err != nil {
				return
			}
		}
	}
}
