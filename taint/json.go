package taint

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"

	"github.com/replay-ledger/ledgerd/internal/wire"
)

// FromJSON returns the labels on the wire JSON of a Message, Task, Artifact or stream event,
// united with those on everything in it: parts, status message, artifacts and history. Members
// count in any letter case, since some decoders act on them. The result passes [Validate].
func FromJSON(object []byte) []string {
	var labels wire.Labels
	r := wire.NewReader(object, wire.Unsigned)
	isObject := r.Kind() == '{'
	labels.Object(r)
	if r.Close() != nil || !isObject {
		labels.MarkUnreadable()
	}
	return labels.Sorted()
}

// AddToJSON returns the wire JSON of a Message, Task or Artifact with these labels united into
// its own dataTaint. Every byte outside that entry is kept. Label a message before signing it.
func AddToJSON(object []byte, labels ...string) ([]byte, error) {
	if len(labels) == 0 {
		return object, nil
	}
	labelled, err := wire.SetMetadata(object, MetadataKey, func(old []byte) []byte {
		var had wire.Labels
		if old != nil {
			had.Taint(old)
		}
		// Strings always encode once bad UTF-8 may be replaced.
		text, _ := json.Marshal(entry(Union(had.Sorted(), labels)), jsontext.AllowInvalidUTF8(true))
		return text
	})
	if err != nil {
		return nil, fmt.Errorf("cannot add labels: the JSON %w", err)
	}
	return labelled, nil
}
