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
	// joined has the tasks whose inputs have been taken in.
	joined map[string]bool

	// These wait for the next round trip to the ledger.
	items   []*object
	objects []*object
	outputs []*derivation.Output // of objects
}

func (l *labeller) newTurn(inputID string) *turn {
	return &turn{Turn: l.receiver.NewTurn(), memory: l.memory, inputID: inputID, joined: map[string]bool{}}
}

// begin takes in a message and the tasks that it names, whose labels it adds to the verdict.
func (l *labeller) begin(ctx context.Context, call *inbound.Call, v *inbound.Verdict) *inbound.Refusal {
	m := &call.Message
	l.sent = l.newTurn(m.ID)
	l.sent.Add(v.Labels, v.Incomplete, derivation.Subject{MessageID: m.ID})
	tasks := m.References
	if m.TaskID != "" {
		tasks = append(slices.Clip(tasks), m.TaskID)
	}
	if len(tasks) == 0 {
		return nil
	}
	if err := l.sent.Recall(ctx, tasks...); err != nil {
		return l.receiver.Note(ctx, call, l.receiver.LedgerOutage(ctx, err))
	}
	if refusal := l.receiver.JudgeLabels(ctx, call, v, l.sent.Turn); refusal != nil || m.TaskID == "" {
		return refusal
	}
	// The task is labelled before the agent has the message, since the reply may never come.
	l.sent.join(m.TaskID)
	if err := l.sent.Resume(ctx, m.TaskID); err != nil {
		return l.receiver.Note(ctx, call, l.receiver.LedgerOutage(ctx, err))
	}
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

// join makes parents of the messages that the gate has seen go into a task. It reports whether
// there were any.
func (t *turn) join(taskID string) bool {
	t.joined[taskID] = true
	inputs := t.memory.inputsOf(taskID, t.inputID)
	for _, id := range inputs {
		t.Add(nil, false, derivation.Subject{MessageID: id})
	}
	return len(inputs) > 0
}

func (t *turn) flush(ctx context.Context) error {
	defer func() { t.items, t.objects, t.outputs = nil, nil, nil }()
	for _, item := range t.items {
		if err := t.takeIn(ctx, item); err != nil {
			return err
		}
		t.plan(item, item)
	}
	if err := t.Record(ctx, t.outputs...); err != nil {
		return err
	}
	for i, o := range t.objects {
		if o.labels = t.outputs[i].Labels; o.taskID != "" && (o.kind == message || o.kind == artifact) && !o.appends {
			t.memory.remember(o)
		}
	}
	return nil
}

// isInput reports whether an object is a sender's message in the history of a task.
func isInput(o, item *object) bool { return item.kind == task && o.kind == message && o.fromUser }

// takeIn finds the inputs of an item's task: in its history, in the gate's memory and in the ledger.
func (t *turn) takeIn(ctx context.Context, item *object) error {
	hasInputs := false
	for _, o := range item.inner {
		if isInput(o, item) {
			hasInputs = true
			t.Add(o.own.Sorted(), false, derivation.Subject{MessageID: o.id})
		}
	}
	if t.joined[item.taskID] || t.inputID != "" && item.taskID == "" {
		return nil
	}
	if hasInputs = t.join(item.taskID) || hasInputs; t.inputID != "" {
		return nil
	}
	if !hasInputs {
		// The task's later turns will taint these outputs too, which is better than missing a late flag.
		t.Add(nil, false, derivation.Subject{TaskID: item.taskID})
	}
	return t.Recall(ctx, item.taskID)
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
