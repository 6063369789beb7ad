package provenance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/internal/lineagetest"
)

var seeds = flag.Uint64("seeds", 24, "how many random graphs to check against the model")

func TestAnswersMatchTheNaiveModel(t *testing.T) {
	count := *seeds
	if testing.Short() {
		count = 4
	}
	for seed := range count {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 1))
			g := lineagetest.Generate(seed, 4+rng.IntN(24), 70)
			var model lineagetest.Model
			for i, r := range g.Records {
				r.Position = uint64(i)
				model.Add(r)
			}
			h := newHarness(t)
			h.fileEvery([]int{1, 600, 3000, fileAfterBytes}[seed%4])
			switch seed % 3 {
			case 0:
				h.playWithWorker(g, &model, rng)
			default:
				h.playWithCrashes(g, &model, rng)
			}
			h.compareAnswers(g, &model, rng)
			h.ok(Check(h.db))
		})
	}
}

func (h *harness) compareTaint(model *lineagetest.Model, s *ledgerv1.Subject, position uint64, got Taint) {
	m := model.AsOf(position)
	wantTaint(h.tb, fmt.Sprint(lineagetest.Name(s), " at ", position), got, Taint{Labels: m.Labels(s), Incomplete: m.Incomplete(s), Ambiguous: m.Ambiguous(s)})
}

func (h *harness) playWithWorker(g lineagetest.Graph, model *lineagetest.Model, rng *rand.Rand) {
	for _, r := range g.Records {
		got := h.write(r)
		if got.Pending {
			got = h.settled(r.Subject)
		}
		h.compareTaint(model, r.Subject, r.Position, got)
		if rng.IntN(30) == 0 {
			h.shut()
			h.open(false)
		}
	}
}

// playWithCrashes holds spreading back so that records queue up, moves it on a few steps at a time,
// and loses power at random. After a crash it appends again what was lost, as Raft would.
func (h *harness) playWithCrashes(g lineagetest.Graph, model *lineagetest.Model, rng *rand.Rand) {
	hold := func() {
		h.worker.stop()
		h.index.appendSteps = -rng.IntN(2)*1000 - rng.IntN(6)
	}
	hold()
	for next := uint64(0); next < uint64(len(g.Records)); next = h.size() {
		for _, r := range g.Records[next:min(int(next)+1+rng.IntN(4), len(g.Records))] {
			if got := h.append(r); !got.Pending {
				h.compareTaint(model, r.Subject, r.Position, got)
			}
		}
		h.commit()
		for range rng.IntN(8) {
			h.slice(1 + rng.IntN(3))
		}
		s := g.Subjects[rng.IntN(len(g.Subjects))]
		if got, err := h.Current(s); err != nil || !got.Pending {
			h.ok(err)
			h.compareTaint(model, s, h.size()-1, got)
		}
		if rng.IntN(8) == 0 {
			h.ok(h.db.Flush())
			h.slice(2)
			h.crash(rng)
			hold()
		}
	}
	h.shut()
	h.open(false)
}

func (h *harness) crash(rng *rand.Rand) {
	survivor := h.fs.(*vfs.MemFS).CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: rng.IntN(101), RNG: rng})
	h.shut()
	h.fs = survivor
	h.open(false)
}

func (h *harness) compareAnswers(g lineagetest.Graph, model *lineagetest.Model, rng *rand.Rand) {
	for _, s := range g.Subjects {
		for _, position := range []uint64{rng.Uint64N(h.size()), rng.Uint64N(h.size()), h.size() - 1} {
			m, pageSize := model.AsOf(position), rng.Uint32N(6)
			got := lineagetest.DescribeProvenance(h.provenance(&ledgerv1.GetProvenanceRequest{Subject: s, AsOfPosition: &position, PageSize: pageSize})...)
			if want := lineagetest.DescribeProvenance(m.Provenance(s)); got != want {
				h.tb.Fatalf("provenance of %v at %d:\n%s\nwant:\n%s", s, position, got, want)
			}
			direction, depth := []string{"sources", "impact"}[rng.IntN(2)], rng.Uint32N(4)
			got = lineagetest.DescribeLineage(h.lineage(&ledgerv1.GetLineageRequest{Subject: s, Direction: direction, Depth: depth, AsOfPosition: &position, PageSize: pageSize})...)
			if want := lineagetest.DescribeLineage(m.Lineage(s, direction, depth)); got != want {
				h.tb.Fatalf("%s of %v at %d to depth %d:\n%s\nwant:\n%s", direction, s, position, depth, got, want)
			}
		}
	}
}
