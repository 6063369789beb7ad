package gate

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/replay-ledger/ledgerd/internal/derivation"
	"github.com/replay-ledger/ledgerd/internal/inbound"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/taint"
)

// A labeller works out and records the labels of all that the agent answers to one call.
type labeller struct {
	receiver *inbound.Receiver
	memory   *memory
	// sent is the turn that a message began. A call that only reads has one for each task.
	sent *turn
	read map[string]*turn
}

type turn struct {
	*derivation.Turn
	memory *memory
	// inputID is the message that began the turn, or "" if a task is only being read.
	inputID string
	// joined has the messages that were taken from the gate's memory.
	joined map[string]bool
	// recalled is set once the ledger has been asked about the task that is being read.
	recalled bool

	// These wait for the next round trip to the ledger.
	items   []*object
	objects []*object
	outputs []*derivation.Output // of objects
}

func (l *labeller) newTurn(inputID string) *turn {
	return &turn{Turn: l.receiver.NewTurn(), memory: l.memory, inputID: inputID, joined: map[string]bool{}}
}

// begin starts the turn of a message that was let through.
func (l *labeller) begin(ctx context.Context, call *inbound.Call, v *inbound.Verdict) *inbound.Refusal {
	m := &call.Message
	l.sent = l.newTurn(m.ID)
	l.sent.Add(v.Labels, v.Incomplete, derivation.Subject{MessageID: m.ID})
	if m.TaskID == "" {
		return nil
	}
	// The task is labelled before the agent has the message, since the reply may never come.
	l.sent.join(l.memory.inputsOf(m.TaskID, ""))
	if err := l.sent.Resume(ctx, m.TaskID); err != nil {
		return l.receiver.Note(ctx, call, l.receiver.LedgerOutage(ctx, err))
	}
	l.memory.inputsOf(m.TaskID, m.ID) // whoever sees this will find the labels in the ledger
	return nil
}

// label gives the objects of these replies their labels. They may leave once it returns nil.
func (l *labeller) label(ctx context.Context, replies ...*reply) error {
	var turns []*turn
	for _, r := range replies {
		for _, item := range r.items {
			t := l.turnOf(item)
			if len(t.items) == 0 {
				turns = append(turns, t)
			}
			t.items = append(t.items, item)
		}
	}
	if len(turns) == 1 {
		return turns[0].flush(ctx)
	}
	var all errgroup.Group
	all.SetLimit(limit.BatchCalls)
	for _, t := range turns {
		all.Go(func() error { return t.flush(ctx) })
	}
	return all.Wait()
}

func (l *labeller) turnOf(item *object) *turn {
	if l.sent != nil {
		return l.sent
	}
	if l.read == nil {
		l.read = map[string]*turn{}
	}
	if l.read[item.taskID] == nil {
		l.read[item.taskID] = l.newTurn("")
	}
	return l.read[item.taskID]
}

// join makes parents of a task's input messages, and reports whether any was new to the turn.
func (t *turn) join(inputs []string) (news bool) {
	for _, id := range inputs {
		if id != t.inputID && !t.joined[id] {
			t.joined[id], news = true, true
			t.Add(nil, false, derivation.Subject{MessageID: id})
		}
	}
	return news
}

func (t *turn) flush(ctx context.Context) error {
	defer func() { t.items, t.objects, t.outputs = nil, nil, nil }()
	if err := t.takeIn(ctx); err != nil {
		return err
	}
	for _, item := range t.items {
		t.plan(item, item)
	}
	if err := t.Record(ctx, t.outputs...); err != nil {
		return err
	}
	for i, o := range t.objects {
		o.labels = t.outputs[i].Labels
		// A task may be read before the turn that knows its labels has recorded them.
		guessed := t.inputID == "" && slices.Contains(o.labels, taint.Unreadable)
		if o.taskID != "" && (o.kind == message || o.kind == artifact) && !o.appends && !guessed {
			t.memory.remember(o)
		}
	}
	return nil
}

// isInput reports whether an object is a sender's message in the history of a task.
func isInput(o, item *object) bool { return item.kind == task && o.kind == message && o.fromUser }

// takeIn finds the inputs of the items' tasks: in their history, in the gate's memory and in the
// ledger. Another message may go into a task while its events are streaming. If it came through
// this gate, the memory tells. For other gates' sake, a reader asks before all but a further chunk.
func (t *turn) takeIn(ctx context.Context) error {
	var stale []string
	hasHistory := false
	for _, item := range t.items {
		for _, o := range item.inner {
			if isInput(o, item) {
				hasHistory = true
				t.Add(o.own.Sorted(), false, derivation.Subject{MessageID: o.id})
			}
		}
		news := item.taskID != "" && t.join(t.memory.inputsOf(item.taskID, t.inputID))
		if (news || t.inputID == "" && (!item.appends || !t.recalled)) && !slices.Contains(stale, item.taskID) {
			stale = append(stale, item.taskID)
		}
	}
	if stale == nil {
		return nil
	}
	if t.inputID == "" && !t.recalled && !hasHistory && len(t.joined) == 0 {
		// The task's later turns will taint these outputs too, which is better than missing a late flag.
		t.Add(nil, false, derivation.Subject{TaskID: stale[0]})
	}
	t.recalled = true
	return t.Recall(ctx, stale...)
}

// plan queues the outputs in an object, and returns all the labels that are found there.
func (t *turn) plan(o, item *object) []string {
	found := o.own.Sorted()
	for _, inner := range o.inner {
		inner.taskID, inner.appends = item.taskID, item.appends
		if labels := t.plan(inner, item); len(labels) > 0 {
			found = taint.Union(found, labels)
		}
	}
	if isInput(o, item) {
		return found // it is signed, and stays as it is
	}
	subject := derivation.Subject{TaskID: o.taskID}
	switch o.kind {
	case message:
		subject = derivation.Subject{MessageID: o.id}
	case artifact:
		subject.ArtifactID = o.id
	}
	if o != item && item.kind == task {
		// What has left before, byte for byte, cannot have been tainted since.
		if labels, ok := t.memory.recall(o); ok {
			o.labels = labels
			return taint.Union(found, labels)
		}
	}
	if o == item && t.inputID == "" && t.Has(found) {
		subject = derivation.Subject{} // reading a task says nothing new of it
	}
	t.objects, t.outputs = append(t.objects, o), append(t.outputs, t.Output(subject, found))
	return found
}
