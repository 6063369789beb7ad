package ledgera2a

import (
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/replay-ledger/ledgerd/internal/derivation"
	"github.com/replay-ledger/ledgerd/taint"
)

// A draft is a copy of an event that waits for its labels. The executor's own values are never changed.
type draft struct {
	turn    *derivation.Turn
	earlier *earlier

	event a2a.Event
	err   error
	// The labels of outputs[i] go into *metadata[i], unless that is nil.
	outputs  []*derivation.Output
	metadata []*map[string]any
}

func (d *draft) add(subject derivation.Subject, own []string, metadata *map[string]any) {
	d.outputs, d.metadata = append(d.outputs, d.turn.Output(subject, own)), append(d.metadata, metadata)
}

func (d *draft) label() {
	for i, metadata := range d.metadata {
		if labels := d.outputs[i].Labels; metadata != nil && len(labels) > 0 {
			*metadata = taint.SetInMetadata(*metadata, labels)
		}
	}
}

// copyEvent notes the outputs in an event. The SDK overwrites a task's metadata with each event's,
// so each carries the whole union.
func (d *draft) copyEvent(event a2a.Event) {
	switch e := event.(type) {
	case *a2a.Message:
		d.event = d.copyMessage(e)
	case *a2a.Task:
		d.event = d.copyTask(e)
	case *a2a.TaskStatusUpdateEvent:
		update := *e
		update.Status.Message = d.copyMessage(e.Status.Message)
		d.add(taskSubject(e.TaskID), eventLabels(e), &update.Metadata)
		d.event = &update
	case *a2a.TaskArtifactUpdateEvent:
		update, own := *e, eventLabels(e)
		if e.Artifact != nil {
			update.Artifact = d.copyArtifact(e.TaskID, e.Artifact, own)
			d.add(artifactSubject(e.TaskID, e.Artifact), own, &update.Metadata)
		}
		d.add(taskSubject(e.TaskID), own, nil)
		d.event = &update
	default:
		d.event = event
	}
}

func (d *draft) copyMessage(m *a2a.Message) *a2a.Message {
	if m == nil {
		return nil
	}
	own := *m
	d.add(messageSubject(m), messageLabels(m), &own.Metadata)
	return &own
}

func (d *draft) copyArtifact(task a2a.TaskID, a *a2a.Artifact, labels []string) *a2a.Artifact {
	own := *a
	d.add(artifactSubject(task, a), labels, &own.Metadata)
	return &own
}

// copyTask leaves alone the inputs, and what earlier turns produced: this turn cannot have tainted it.
func (d *draft) copyTask(t *a2a.Task) *a2a.Task {
	own := *t
	if !d.earlier.hasMessage(t.Status.Message) {
		own.Status.Message = d.copyMessage(t.Status.Message)
	}
	own.History, own.Artifacts = slices.Clone(t.History), slices.Clone(t.Artifacts)
	for i, m := range t.History {
		if m != nil && !d.earlier.hasMessage(m) && !d.earlier.isRequest(m) {
			own.History[i] = d.copyMessage(m)
		}
	}
	for i, a := range t.Artifacts {
		if a != nil && !d.earlier.hasArtifact(a) {
			own.Artifacts[i] = d.copyArtifact(t.ID, a, artifactLabels(a))
		}
	}
	d.add(taskSubject(t.ID), taskLabels(t), &own.Metadata)
	return &own
}
