package derivation

import (
	"slices"

	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/taint"
)

// Incomplete stands in a list of labels for an answer that was incomplete. It is never recorded.
const Incomplete = "ledger:incomplete"

// Tainted returns the labels that stop a guard: those that it watches, or all if it names none, and
// whatever could be hiding one of them.
func Tainted(labels []string, incomplete bool, watched []string) (found []string) {
	for _, label := range labels {
		if len(watched) == 0 || slices.Contains(watched, label) || label == taint.Unreadable || label == taint.Overflow || label == Incomplete {
			found = append(found, label)
		}
	}
	if incomplete {
		return taint.Union(found, []string{Incomplete})
	}
	return found
}

func covers(set, labels []string) bool {
	for _, label := range labels {
		if _, found := slices.BinarySearch(set, label); !found {
			return false
		}
	}
	return true
}

// unite changes neither list, and returns set itself when it can.
func unite(set, labels []string) []string {
	if covers(set, labels) {
		return set
	}
	return taint.Union(set, labels)
}

// fit cuts labels down to what a record holds, by the rule that a reader of the wire would apply.
func fit(labels []string) []string {
	if len(labels) <= limit.LabelsPerRecord {
		return labels
	}
	return taint.FromMetadata(taint.SetInMetadata(nil, labels))
}
