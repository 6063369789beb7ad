package provenance

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
)

func (h *harness) isStored(id any) bool {
	c := newCursor(h.db)
	defer func() { h.ok(c.close()) }()
	return c.get(seriesOf(prefixSubject, idOf(message(id)))) != nil
}

func (h *harness) file() {
	h.fileEvery(1)
	h.write(authorized(fmt.Sprint("filler", h.size())))
	h.fileEvery(fileAfterBytes)
}

func TestSubjectsAnswerAlikeWhereverTheyAreKept(t *testing.T) {
	restart := func(h *harness) { h.shut(); h.open(false) }
	for name, steps := range map[string][]func(*harness){
		"unfiled":                  nil,
		"filed":                    {(*harness).file},
		"restarted":                {restart},
		"restarted and then filed": {restart, (*harness).file},
		"filed and then restarted": {(*harness).file, restart},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			refused := &ledgerv1.Record{Kind: audit.KindRefused, Subject: message("refused"), Labels: []string{"pii"}}
			h.write(authorized("lone", "pii"), authorized("changed", "pii"), authorized("parent", "pii"), flagged("flagged", "secret"), refused)
			h.write(flagged("changed", "secret"), derived("child", "parent"))
			if h.isStored("lone") || !h.isStored("changed") || !h.isStored("parent") {
				t.Fatal("only a lone subject should wait to be filed")
			}
			for _, step := range steps {
				step(h)
			}
			h.write(flagged("parent", "secret"))
			for id, want := range map[string]Taint{
				"lone":    {Labels: []string{"pii"}},
				"changed": {Labels: []string{"pii", "secret"}},
				"child":   {Labels: []string{"pii", "secret"}},
				"flagged": {Labels: []string{"secret"}, Incomplete: true},
				"refused": {Incomplete: true},
			} {
				wantTaint(t, id, h.settled(message(id)), want)
			}
			twin := authorized("lone")
			wantTaint(t, "the same message again", h.write(twin), Taint{Labels: []string{"pii"}})
			twin.Digest = "sha256:01"
			wantTaint(t, "another under its id", h.write(twin), Taint{Labels: []string{"pii"}, Ambiguous: true})
		})
	}
}

func TestAReaderKeepsASubjectThatMovesUnderIt(t *testing.T) {
	h := newHarness(t)
	h.write(authorized("lone", "pii"), authorized("changed", "pii"))
	p := h.prefix(h.size())
	h.write(flagged("changed", "secret"))
	h.file()
	for _, id := range []string{"lone", "changed"} {
		wantTaint(t, id, p.taint(p.subject(idOf(message(id)))), Taint{Labels: []string{"pii"}})
	}
	h.ok(p.close())
}

func TestReadersMissNoSubjectWhileOthersAreFiled(t *testing.T) {
	const n = 3000
	h := newHarness(t)
	h.fileEvery(2000)
	var readers sync.WaitGroup
	for seed := range uint64(2) {
		readers.Go(func() {
			rng := rand.New(rand.NewPCG(seed, 1))
			for size := uint64(0); size < n; size = h.size() {
				h.AwaitGrowth(t.Context(), size)
				i := size - min(size, rng.Uint64N(20))
				if got, err := h.Settled(t.Context(), message(i), 0); err != nil || got.Incomplete || len(got.Labels) != 1 {
					t.Errorf("subject %d has %+v, with the error %v", i, got, err)
					return
				}
			}
		})
	}
	for i := range n {
		h.write(authorized(i, "pii"))
	}
	readers.Wait()
}

func TestARestartReadsOnlyTheLinesSinceTheLastFiling(t *testing.T) {
	h := newHarness(t)
	h.write(authorized("early"))
	h.file()
	h.write(authorized("late"))
	want := h.index.unfiled.lineBytes
	h.shut()
	h.open(false)
	if u := h.index.unfiled; !h.isStored("early") || len(u.entries) != 1 || u.lineBytes != want {
		t.Errorf("%d subjects are unfiled, from %d bytes of lines; want 1, from %d", len(u.entries), u.lineBytes, want)
	}
}
