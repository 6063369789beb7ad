package provenance

import (
	"fmt"
	"slices"
	"testing"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/internal/limit"
)

type history = []*ledgerv1.Record

// count returns the records for 1 to n.
func count(n int, record func(i int) *ledgerv1.Record) (h history) {
	for i := 1; i <= n; i++ {
		h = append(h, record(i))
	}
	return h
}

func reversed(h history) history {
	slices.Reverse(h)
	return h
}

func chain(n int) history { return count(n, func(i int) *ledgerv1.Record { return derived(i, i-1) }) }

func sideParents(n int) history {
	return count(n, func(i int) *ledgerv1.Record { return derived(fmt.Sprint("side", i), 0) })
}

func chainWithSides(n int) history {
	return count(n, func(i int) *ledgerv1.Record { return derived(i, i-1, fmt.Sprint("side", i)) })
}

func oneIDWithSides(n int) history {
	return count(n, func(i int) *ledgerv1.Record { return derived(n, fmt.Sprint("side", i)) })
}

func interleaved(a, b history) (h history) {
	for i := range a {
		h = append(h, a[i], b[i])
	}
	return h
}

func root() history { return history{derived(0)} }

// shapes are awkward orders to write a graph in. In each, subject n ends up complete and descends from subject 0.
var shapes = map[string]func(n int) history{
	"chain parent first": func(n int) history { return slices.Concat(root(), chain(n)) },
	"chain child first":  func(n int) history { return slices.Concat(reversed(chain(n)), root()) },
	"chain in swapped pairs, root last": func(n int) history {
		h := chain(n)
		for i := 0; i+1 < n; i += 2 {
			h[i], h[i+1] = h[i+1], h[i]
		}
		return slices.Concat(h, root())
	},
	"children, root last": func(n int) history {
		return slices.Concat(count(n, func(i int) *ledgerv1.Record { return derived(i, 0) }), root())
	},
	"ring": func(n int) history { return slices.Concat(chain(n), history{derived(0, n)}) },
	"chain linked both ways, root last": func(n int) history {
		return slices.Concat(count(n, func(i int) *ledgerv1.Record { return derived(i, i-1, min(n, i+1)) }), root())
	},
	"side parents oldest first":   func(n int) history { return slices.Concat(root(), chainWithSides(n), sideParents(n)) },
	"side parents newest first":   func(n int) history { return slices.Concat(root(), chainWithSides(n), reversed(sideParents(n))) },
	"one id, parents late":        func(n int) history { return slices.Concat(root(), oneIDWithSides(n), sideParents(n)) },
	"one id, parents late, back":  func(n int) history { return slices.Concat(root(), oneIDWithSides(n), reversed(sideParents(n))) },
	"one id, each parent is next": func(n int) history { return slices.Concat(root(), interleaved(oneIDWithSides(n), sideParents(n))) },
	"a task and its turns, root last": func(n int) history {
		turns := count(n, func(i int) *ledgerv1.Record { return derived(fmt.Sprint("side", i), n) })
		return slices.Concat(history{derived(n, 0)}, interleaved(turns, oneIDWithSides(n)), root())
	},
}

// Work is counted in the index's own steps, so this does not depend on the machine's speed.
func TestAwkwardGraphsTakeLinearWork(t *testing.T) {
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			work := func(n int) int {
				h := newHarness(t)
				h.worker.stop()
				h.index.appendSteps = -1000
				h.write(append(shape(n), flagged(0, "pii"))...)
				slices := h.drain()
				wantTaint(t, "the tip", h.settled(message(n)), Taint{Labels: []string{"pii"}})
				return slices
			}
			if small, large := work(150), work(600); large > 5*small {
				t.Errorf("four times the records took %d slices, up from %d", large, small)
			}
		})
	}
}

func TestALateFlagLeavesItsSpreadToTheWorker(t *testing.T) {
	const n = 1000
	h := newHarness(t)
	h.write(shapes["chain parent first"](n)...)
	h.worker.stop()
	wantTaint(t, "the flagged root", h.write(flagged(0, "pii")), Taint{Labels: []string{"pii"}})
	wantTaint(t, "a bystander", h.write(authorized("other")), Taint{})
	wantTaint(t, "a descendant", h.write(authorized(n)), Taint{Incomplete: true, Pending: true})
	wantTaint(t, "a descendant, when the wait has ended", h.settled(message(n)), Taint{Incomplete: true})
	if res := h.provenancePage(&ledgerv1.GetProvenanceRequest{Subject: message(n)}); !res.Incomplete || res.Detail == "" {
		t.Errorf("the auditor was told %v", res)
	}

	// A snapshot taken in the middle carries the queue with it.
	h.slice(sliceSteps)
	h.ok(h.db.Flush())
	h.ok(h.db.Checkpoint("copy"))
	h.shut()
	h.dir = "copy"
	h.open(false)
	wantTaint(t, "a descendant, in the copy", h.settled(message(n)), Taint{Labels: []string{"pii"}})
}

func TestAHeavyInheritanceIsLeftToTheWorker(t *testing.T) {
	h := newHarness(t)
	h.worker.stop()
	var labels []string
	for i := range limit.LabelsPerRecord {
		labels = append(labels, fmt.Sprintf("v:%02d", i))
	}
	child := derived("child")
	for _, parent := range count(limit.Parents, func(i int) *ledgerv1.Record { return authorized(i, labels...) }) {
		h.append(parent)
		child.Parents = append(child.Parents, parent.Subject)
	}
	if !h.write(child).Pending {
		t.Error("Append did all the work")
	}
	h.drain()
	wantTaint(t, "the child", h.settled(child.Subject), Taint{Labels: labels})
}

func BenchmarkShapes(b *testing.B) {
	const n = 100_000
	for name, shape := range shapes {
		b.Run(name, func(b *testing.B) {
			records := append(shape(n), flagged(0, "pii"))
			for b.Loop() {
				h := newHarnessOn(b, nil, b.TempDir())
				h.writeMany(len(records), func(i int) *ledgerv1.Record { return records[i] })
				wantTaint(b, "the tip", h.settled(message(n)), Taint{Labels: []string{"pii"}})
			}
		})
	}
}
