package taint

import (
	"encoding/json/v2"
	"maps"

	"github.com/replay-ledger/ledgerd/internal/wire"
)

// FromMetadata returns the labels in decoded metadata: pass a Message's own and that of each of
// its parts. It reads what [FromJSON] would read once they were sent. The result passes [Validate].
func FromMetadata(metadata ...map[string]any) []string {
	var labels wire.Labels
	for _, entries := range metadata {
		for key, value := range entries {
			if !wire.IsTaintKey([]byte(key)) {
				continue
			}
			text, err := json.Marshal(value, json.FormatNilSliceAsNull(true))
			if err != nil {
				labels.MarkUnreadable()
			}
			labels.Taint(text)
		}
	}
	return labels.Sorted()
}

// AddToMetadata returns a copy of metadata, which may be nil, with these labels united into its
// dataTaint.
func AddToMetadata(metadata map[string]any, labels ...string) map[string]any {
	return SetInMetadata(metadata, Union(FromMetadata(metadata), labels))
}

// SetInMetadata returns a copy of metadata that carries these labels and no others; with none,
// it has no dataTaint. It can drop a label, so it is for use after a recorded declassification.
func SetInMetadata(metadata map[string]any, labels []string) map[string]any {
	labelled := maps.Clone(metadata)
	maps.DeleteFunc(labelled, func(key string, _ any) bool { return wire.IsTaintKey([]byte(key)) })
	if len(labels) == 0 {
		return labelled
	}
	if labelled == nil {
		labelled = map[string]any{}
	}
	labelled[MetadataKey] = entry(Union(labels))
	return labelled
}

// entry builds a dataTaint value. Its list is a []any because the SDKs convert metadata to
// protobuf structs, which take no []string.
func entry(labels []string) map[string]any {
	list := make([]any, len(labels))
	for i, label := range labels {
		list[i] = label
	}
	return map[string]any{"labels": list}
}
