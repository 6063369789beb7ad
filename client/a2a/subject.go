package ledgera2a

import (
	"context"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/replay-ledger/ledgerd/internal/derivation"
	"github.com/replay-ledger/ledgerd/taint"
)

func messageSubject(m *a2a.Message) derivation.Subject { return derivation.Subject{MessageID: m.ID} }

func taskSubject(id a2a.TaskID) derivation.Subject { return derivation.Subject{TaskID: string(id)} }

func artifactSubject(task a2a.TaskID, a *a2a.Artifact) derivation.Subject {
	return derivation.Subject{TaskID: string(task), ArtifactID: string(a.ID)}
}

func labelsOf(metadata map[string]any, parts a2a.ContentParts) []string {
	all := []map[string]any{metadata}
	for _, part := range parts {
		if part != nil && part.Metadata != nil {
			all = append(all, part.Metadata)
		}
	}
	return taint.FromMetadata(all...)
}

func messageLabels(m *a2a.Message) []string {
	if m == nil {
		return nil
	}
	return labelsOf(m.Metadata, m.Parts)
}

func artifactLabels(a *a2a.Artifact) []string {
	if a == nil {
		return nil
	}
	return labelsOf(a.Metadata, a.Parts)
}

func taskLabels(t *a2a.Task) []string {
	sets := [][]string{taint.FromMetadata(t.Metadata), messageLabels(t.Status.Message)}
	for _, m := range t.History {
		sets = append(sets, messageLabels(m))
	}
	for _, a := range t.Artifacts {
		sets = append(sets, artifactLabels(a))
	}
	return taint.Union(sets...)
}

// eventLabels returns the labels on an event and on everything in it.
func eventLabels(event a2a.Event) []string {
	switch e := event.(type) {
	case *a2a.Message:
		return messageLabels(e)
	case *a2a.Task:
		return taskLabels(e)
	case *a2a.TaskStatusUpdateEvent:
		return taint.Union(taint.FromMetadata(e.Metadata), messageLabels(e.Status.Message))
	case *a2a.TaskArtifactUpdateEvent:
		return taint.Union(taint.FromMetadata(e.Metadata), artifactLabels(e.Artifact))
	}
	return nil
}

func messageInput(m *a2a.Message) derivation.Input {
	return derivation.Input{Subject: messageSubject(m), Labels: messageLabels(m)}
}

// takeIn adds to a turn what another agent, or another task, produced. Its messages and artifacts
// become parents. Its task does not, since a task's later turns would taint our earlier outputs.
func takeIn(ctx context.Context, turn *derivation.Turn, event a2a.Event) error {
	var messages []*a2a.Message
	var artifacts []*a2a.Artifact
	switch e := event.(type) {
	case *a2a.Message:
		messages = append(messages, e)
	case *a2a.Task:
		messages = slices.DeleteFunc(slices.Clone(e.History), func(m *a2a.Message) bool { return m == nil || m.Role == a2a.MessageRoleUser })
		messages, artifacts = append(messages, e.Status.Message), e.Artifacts
	case *a2a.TaskStatusUpdateEvent:
		messages = append(messages, e.Status.Message)
	case *a2a.TaskArtifactUpdateEvent:
		artifacts = append(artifacts, e.Artifact)
	}
	inputs := []derivation.Input{{Labels: eventLabels(event)}}
	for _, m := range messages {
		if m != nil {
			inputs = append(inputs, messageInput(m))
		}
	}
	for _, a := range artifacts {
		if a != nil {
			inputs = append(inputs, derivation.Input{Subject: artifactSubject(event.TaskInfo().TaskID, a), Labels: artifactLabels(a)})
		}
	}
	return turn.TakeIn(ctx, inputs...)
}
