package policy

import (
	"cmp"
	"reflect"
	"slices"
)

// A Change is one difference that Merge made.
type Change struct {
	Action string // "create", "replace" or "remove"
	Kind   string // "issuer" or "receiver"
	Name   string
}

// Merge returns f with every issuer and receiver that update names created or replaced whole.
// With prune, the others are removed. It changes neither file, and leaves checking to Compile.
// The changes list issuers and then receivers, by name, and leave out what stayed the same.
func (f *File) Merge(update *File, prune bool) (*File, []Change) {
	old, update := f.sorted(), update.sorted()
	issuers, issuerChanges := merge(old.Issuers, update.Issuers, prune)
	receivers, receiverChanges := merge(old.Receivers, update.Receivers, prune)
	return &File{issuers, receivers}, append(issuerChanges, receiverChanges...)
}

func merge[E entry](old, update []E, prune bool) (merged []E, changes []Change) {
	unnamed := make(map[string]E, len(old))
	for _, e := range old {
		unnamed[e.name()] = e
	}
	for _, e := range update {
		if was, existed := unnamed[e.name()]; !existed {
			changes = append(changes, Change{"create", e.kind(), e.name()})
		} else if !reflect.DeepEqual(was, e) {
			changes = append(changes, Change{"replace", e.kind(), e.name()})
		}
		delete(unnamed, e.name())
		merged = append(merged, e)
	}
	for _, e := range unnamed {
		if prune {
			changes = append(changes, Change{"remove", e.kind(), e.name()})
		} else {
			merged = append(merged, e)
		}
	}
	sortByName(merged)
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.Name, b.Name) })
	return merged, changes
}
