package ledgera2a

import (
	"reflect"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// earlier is what existed when a turn began. It holds copies, down to each part, so that what an
// executor changes in the stored task counts as new.
type earlier struct {
	request   *a2a.Message
	messages  map[string][]a2a.Message
	artifacts map[a2a.ArtifactID]a2a.Artifact
}

func noteEarlier(exec *a2asrv.ExecutorContext) *earlier {
	e := &earlier{request: exec.Message, messages: map[string][]a2a.Message{}, artifacts: map[a2a.ArtifactID]a2a.Artifact{}}
	task := exec.StoredTask
	if task == nil {
		task = new(a2a.Task)
	}
	for _, m := range append([]*a2a.Message{exec.Message, task.Status.Message}, task.History...) {
		if m != nil {
			own := *m
			own.Parts = copyParts(m.Parts)
			e.messages[m.ID] = append(e.messages[m.ID], own)
		}
	}
	for _, a := range task.Artifacts {
		if a != nil {
			own := *a
			own.Parts = copyParts(a.Parts)
			e.artifacts[a.ID] = own
		}
	}
	return e
}

func copyParts(parts a2a.ContentParts) a2a.ContentParts {
	own := slices.Clone(parts)
	for i, part := range own {
		if part != nil {
			own[i] = new(*part)
		}
	}
	return own
}

func (e *earlier) isRequest(m *a2a.Message) bool { return e.request != nil && m.ID == e.request.ID }

func (e *earlier) hasMessage(m *a2a.Message) bool {
	return m != nil && slices.ContainsFunc(e.messages[m.ID], func(old a2a.Message) bool { return reflect.DeepEqual(*m, old) })
}

func (e *earlier) hasArtifact(a *a2a.Artifact) bool {
	old, ok := e.artifacts[a.ID]
	return ok && reflect.DeepEqual(*a, old)
}
