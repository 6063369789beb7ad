// Package derivation tracks what an agent has taken in during one turn, works out the labels of
// what it puts out, and tells the ledger. The executor middleware and the gate share it. It knows
// subjects and labels, and nothing of their content or their encoding.
package derivation

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/taint"
)

// Subject names a message, a task or an artifact of a task. The zero Subject is something without
// an id, which can carry labels but cannot be recorded.
type Subject struct{ MessageID, TaskID, ArtifactID string }

// Input is something that an agent takes in, with its labels.
type Input struct {
	Subject Subject
	Labels  []string
}

// Output is something that an agent puts out. It keeps the parents and labels that the turn had
// when it was made, so a later declassification does not reach back to it.
type Output struct {
	Subject Subject
	// Labels are those to put on the wire. [Turn.Record] adds what the ledger knows.
	Labels []string

	parents []Subject
	epoch   int
}

// Turn is the labels and parents of one piece of work. It is safe for concurrent use.
type Turn struct {
	recorder Recorder

	mu         sync.Mutex
	labels     []string
	incomplete bool
	// parents only grows within an epoch, and each declassification starts a new one.
	parents  []Subject
	isParent map[Subject]bool
	epoch    int
	// heard has the labels with which each input was recorded, and stated what was said of each output.
	heard  map[Subject][]string
	stated map[Subject]statement
}

// A statement is all that the ledger has been told of an output, with the labels that it answered.
type statement struct {
	epoch, parents int
	labels         []string
}

// NewTurn starts a turn that has taken in nothing.
func (r Recorder) NewTurn() *Turn {
	return &Turn{recorder: r, isParent: map[Subject]bool{}, heard: map[Subject][]string{}, stated: map[Subject]statement{}}
}

// Add gives every later output these labels and parents.
func (t *Turn) Add(labels []string, incomplete bool, parents ...Subject) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.add(labels, incomplete, parents...)
}

func (t *Turn) add(labels []string, incomplete bool, parents ...Subject) {
	t.labels, t.incomplete = unite(t.labels, labels), t.incomplete || incomplete
	for _, parent := range parents {
		if parent == (Subject{}) || t.isParent[parent] {
			continue
		}
		if t.isParent[parent] = true; parent.recordable() {
			t.parents = append(t.parents, parent)
		} else {
			t.incomplete = true
		}
	}
}

// Labels returns the turn's labels, and whether some may be missing.
func (t *Turn) Labels() (labels []string, incomplete bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.labels), t.incomplete
}

// Has reports whether the turn has all these labels already.
func (t *Turn) Has(labels []string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return covers(t.labels, labels)
}

// TakeIn adds inputs that came with no envelope. It records them, which is how it learns of labels
// that an earlier hop stripped.
func (t *Turn) TakeIn(ctx context.Context, inputs ...Input) error {
	var news []Input
	var requests []*ledgerv1.RecordRequest
	t.mu.Lock()
	for _, in := range inputs {
		known := t.isParent[in.Subject]
		t.add(in.Labels, false, in.Subject)
		if had, heard := t.heard[in.Subject]; in.Subject.recordable() && (!known || !heard || !covers(had, in.Labels)) {
			news, requests = append(news, in), append(requests, t.recorder.requests(in.Subject, nil, in.Labels)...)
		}
	}
	t.mu.Unlock()
	answers, err := t.recorder.sendOrForgive(ctx, requests)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.incomplete = t.incomplete || err != nil
	for i, answer := range answers {
		t.add(answer.Labels, answer.Incomplete)
		t.heard[news[i].Subject] = unite(t.heard[news[i].Subject], news[i].Labels)
	}
	return err
}

// Resume records that a task goes on with this turn's inputs, and takes in the labels of its
// earlier turns.
func (t *Turn) Resume(ctx context.Context, taskID string) error {
	task := t.Output(Subject{TaskID: taskID}, nil)
	incomplete, err := t.record(ctx, []*Output{task})
	t.Add(task.Labels, incomplete)
	return err
}

// Output makes an output that has these labels of its own.
func (t *Turn) Output(subject Subject, own []string) *Output {
	t.mu.Lock()
	defer t.mu.Unlock()
	labels := unite(t.labels, own)
	if t.incomplete {
		// The wire has no other way to say that labels may be missing.
		labels = unite(labels, []string{taint.Unreadable})
	}
	return &Output{Subject: subject, Labels: labels, parents: t.parents, epoch: t.epoch}
}

// Record tells the ledger whatever is new about the outputs, in one round trip or none. They may
// leave once it returns nil.
func (t *Turn) Record(ctx context.Context, outputs ...*Output) error {
	_, err := t.record(ctx, outputs)
	return err
}

func (t *Turn) record(ctx context.Context, outputs []*Output) (incomplete bool, err error) {
	news, requests := t.plan(outputs)
	answers, err := t.recorder.sendOrForgive(ctx, requests)
	if err != nil {
		return true, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, answer := range answers {
		s := requests[i].Subject
		subject := Subject{s.MessageId, s.TaskId, s.ArtifactId}
		said := news[subject]
		said.labels = unite(said.labels, answer.Labels)
		news[subject], t.stated[subject], incomplete = said, said, incomplete || answer.Incomplete
	}
	for _, out := range outputs {
		out.Labels = fit(unite(t.stated[out.Subject].labels, out.Labels))
	}
	return incomplete, nil
}

func (t *Turn) plan(outputs []*Output) (news map[Subject]statement, requests []*ledgerv1.RecordRequest) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, out := range outputs {
		said, ok := news[out.Subject]
		if !ok {
			said, ok = t.stated[out.Subject]
		}
		if said.epoch != out.epoch {
			said.epoch, said.parents = out.epoch, 0
		}
		if !out.Subject.recordable() || ok && said.parents >= len(out.parents) && covers(said.labels, out.Labels) {
			continue
		}
		said.labels = unite(said.labels, out.Labels)
		requests = append(requests, t.recorder.requests(out.Subject, out.parents[min(said.parents, len(out.parents)):], said.labels)...)
		if said.parents = max(said.parents, len(out.parents)); news == nil {
			news = map[Subject]statement{}
		}
		news[out.Subject] = said
	}
	return news, requests
}

// Declassify takes labels off later outputs, once the ledger has recorded why.
//
// The record is about a message that is never sent: all that the turn knows, less the labels. It
// takes the place of the turn's parents. So a late flag still reaches later outputs, and a label that
// comes in again afterwards is not waived.
func (t *Turn) Declassify(ctx context.Context, reason string, labels []string) error {
	if t.recorder.Ledger == nil {
		return errors.New("a declassification must be recorded, and there is no ledger")
	}
	// Nothing may come in between the record and its effect.
	t.mu.Lock()
	defer t.mu.Unlock()
	subject := Subject{MessageID: "declassified:" + rand.Text()}
	kept := slices.DeleteFunc(slices.Clone(t.labels), func(label string) bool { return slices.Contains(labels, label) })
	requests := t.recorder.requests(subject, t.parents, kept)
	for _, req := range requests {
		req.Declassify, req.Reason = labels, reason
	}
	answers, err := t.recorder.send(ctx, requests)
	if err != nil {
		return err
	}
	t.labels, t.parents, t.isParent = kept, nil, map[Subject]bool{}
	t.epoch++
	for _, answer := range answers {
		t.add(answer.Labels, answer.Incomplete, subject)
	}
	return nil
}
