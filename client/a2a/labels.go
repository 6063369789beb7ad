package ledgera2a

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/replay-ledger/ledgerd/internal/derivation"
	"github.com/replay-ledger/ledgerd/taint"
)

// ErrUntracked means that a context is not that of an executor which [Track] or
// [Receiver.Executor] wraps.
var ErrUntracked = errors.New("labels are not tracked here; wrap the executor with Track or Receiver.Executor, and use its context")

// Incomplete is listed by [Labels] and [Guard] when the ledger could not tell all of an input's labels.
const Incomplete = derivation.Incomplete

type turnKey struct{}

func turnFrom(ctx context.Context) *derivation.Turn {
	turn, _ := ctx.Value(turnKey{}).(*derivation.Turn)
	return turn
}

// turnFor also checks labels that the program names, since a misspelt one would match nothing.
func turnFor(ctx context.Context, labels []string) (*derivation.Turn, error) {
	for _, label := range labels {
		if err := taint.CheckName(label); err != nil {
			return nil, err
		}
	}
	if turn := turnFrom(ctx); turn != nil {
		return turn, nil
	}
	return nil, ErrUntracked
}

// Labels returns the labels of all that the executor has taken in so far. In a context that is not
// tracked, that is [Incomplete].
func Labels(ctx context.Context) []string {
	turn := turnFrom(ctx)
	if turn == nil {
		return []string{Incomplete}
	}
	labels, incomplete := turn.Labels()
	return derivation.Tainted(labels, incomplete, nil)
}

// AddLabels labels every later output. Call it before reading a web page, say.
func AddLabels(ctx context.Context, labels ...string) error {
	turn, err := turnFor(ctx, labels)
	if err == nil {
		turn.Add(labels, false)
	}
	return err
}

// RestoreLabels labels every later output with what [Labels] returned in an earlier execution, for
// data that was kept since. Unlike [AddLabels] it takes any name, since senders coined some of them.
func RestoreLabels(ctx context.Context, stored []string) error {
	turn := turnFrom(ctx)
	if turn == nil {
		return ErrUntracked
	}
	labels := slices.DeleteFunc(slices.Clone(stored), func(label string) bool { return label == Incomplete })
	// Read as if from the wire, so that a label which the store has damaged counts as unreadable.
	turn.Add(taint.FromMetadata(taint.SetInMetadata(nil, labels)), len(labels) < len(stored))
	return nil
}

// Declassify takes labels off the executor's later messages and artifacts, once the ledger has
// recorded the reason. The token needs the declassifier role. A task keeps every label that it has had.
func Declassify(ctx context.Context, reason string, labels ...string) error {
	turn, err := turnFor(ctx, labels)
	if err != nil {
		return err
	}
	if len(labels) == 0 {
		return errors.New("name the labels to declassify")
	}
	return turn.Declassify(ctx, reason, labels)
}

// Approver decides whether a privileged action may go ahead despite these labels, for example by
// asking a person. It returns nil to allow it.
type Approver func(ctx context.Context, labels []string) error

// TaintedError is a [Guard]'s refusal.
type TaintedError struct {
	// Labels are those that stopped the guard, and Cause is what the approver said, if there was one.
	Labels []string
	Cause  error
}

func (e *TaintedError) Error() string {
	text := fmt.Sprintf("the action rests on data labelled %q, and was not approved", e.Labels)
	if e.Cause != nil {
		text += ": " + e.Cause.Error()
	}
	return text
}

// Unwrap returns the cause.
func (e *TaintedError) Unwrap() error { return e.Cause }

// Guard returns nil if a privileged action may go ahead: the executor has none of these labels, or
// approve allows it. With no labels named, any label counts. Labels that are not fully known always
// count. A nil approve allows nothing, and an approval removes no label.
func Guard(ctx context.Context, approve Approver, labels ...string) error {
	turn, err := turnFor(ctx, labels)
	if err != nil {
		return err
	}
	has, incomplete := turn.Labels()
	found := derivation.Tainted(has, incomplete, labels)
	if len(found) == 0 {
		return nil
	}
	if approve != nil {
		if err = approve(ctx, found); err == nil {
			return nil
		}
	}
	return &TaintedError{Labels: found, Cause: err}
}
