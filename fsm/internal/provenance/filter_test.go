package provenance

import (
	"testing"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

func TestTheFilterForgetsNoSubjectAsItGrows(t *testing.T) {
	const n = 2 * fullPerWord * minFilterWords
	h := newHarness(t)
	h.fileEvery(100_000)
	for _, when := range []string{"after growing", "after a restart"} {
		h.writeMany(n, func(i int) *ledgerv1.Record { return authorized(when+benchID(i), "pii") })
		for range 2 { // the scan that is under way, and the one that its end may begin
			h.index.filter.scans.Wait()
			h.write(authorized("tick"))
		}
		if words := len(h.index.filter.current.words); words <= minFilterWords {
			t.Fatalf("%s the filter has %d words", when, words)
		}
		strangers := 0
		for i := range n {
			wantTaint(t, when, h.append(authorized("after growing"+benchID(i))), Taint{Labels: []string{"pii"}})
			if h.index.filter.mayHold(idOf(message(i))) {
				strangers++
			}
		}
		if strangers > n/10 {
			t.Errorf("%s it lets through %d of %d strangers", when, strangers, n)
		}
		h.commit()
		h.shut()
		h.open(false)
	}
}
