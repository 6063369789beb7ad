package server

import (
	"cmp"
	"maps"
	"sync"
)

// outcomeKey is one kind of verdict for one receiver. Only receivers in the policy get verdicts, so
// callers cannot make up new keys.
type outcomeKey struct{ recipient, outcome, reason string }

// outcomeCounts counts the verdicts that this node has given.
type outcomeCounts struct {
	mu     sync.Mutex
	counts map[outcomeKey]uint64
}

func (o *outcomeCounts) add(key outcomeKey) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.counts == nil {
		o.counts = map[outcomeKey]uint64{}
	}
	o.counts[key]++
}

func (o *outcomeCounts) all() map[outcomeKey]uint64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.counts)
}

// byRecipient names each count by its reason, or by its outcome if it has none.
func (o *outcomeCounts) byRecipient() map[string]map[string]uint64 {
	grouped := map[string]map[string]uint64{}
	for key, n := range o.all() {
		if grouped[key.recipient] == nil {
			grouped[key.recipient] = map[string]uint64{}
		}
		grouped[key.recipient][cmp.Or(key.reason, key.outcome)] += n
	}
	return grouped
}
