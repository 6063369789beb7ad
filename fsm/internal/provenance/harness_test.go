package provenance

import (
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/fsm/internal/store"
)

const epochMicros = 1_800_000_000_000_000

// harness is a log on a real Pebble database.
type harness struct {
	*Log
	tb    testing.TB
	fs    vfs.FS
	dir   string
	stamp int64
	// fileAfter outlasts a restart.
	fileAfter int
}

func newHarness(tb testing.TB) *harness { return newHarnessOn(tb, vfs.NewCrashableMem(), "state") }

func newHarnessOn(tb testing.TB, fs vfs.FS, dir string) *harness {
	h := &harness{tb: tb, fs: fs, dir: dir, stamp: epochMicros, fileAfter: fileAfterBytes}
	h.open(true)
	tb.Cleanup(h.shut)
	return h
}

func (h *harness) open(create bool) {
	fail := func(err error) { h.tb.Error(err) }
	db, err := store.Open(h.dir, store.Options{FS: h.fs, Create: create, Fail: fail})
	h.ok(err)
	h.Log, err = Open(db, fail)
	h.ok(err)
	h.fileEvery(h.fileAfter)
}

func (h *harness) fileEvery(lineBytes int) {
	h.turn <- struct{}{}
	h.fileAfter, h.index.fileAfter = lineBytes, lineBytes
	<-h.turn
}

func (h *harness) shut() {
	h.Close()
	h.ok(h.db.Flush())
	h.ok(h.db.Close())
}

func (h *harness) ok(err error) {
	h.tb.Helper()
	if err != nil {
		h.tb.Fatal(err)
	}
}

func (h *harness) append(r *ledgerv1.Record) Taint {
	_, t, err := h.Append(r, h.stamp, [16]byte{1})
	if err != nil {
		h.tb.Fatal(err)
	}
	return t
}

func (h *harness) commit() {
	b := h.db.NewBatch()
	defer b.Close()
	h.ok(h.Commit(b))
}

// write commits records as one entry, and returns the last one's taint.
func (h *harness) write(records ...*ledgerv1.Record) (t Taint) {
	for _, r := range records {
		t = h.append(r)
	}
	h.commit()
	return t
}

// writeMany commits n records in entries of a realistic size.
func (h *harness) writeMany(n int, record func(i int) *ledgerv1.Record) {
	for i := range n {
		if h.append(record(i)); i%256 == 255 {
			h.stamp += 10_000
			h.commit()
		}
	}
	h.commit()
}

func (h *harness) size() uint64 { return h.committed().size }

func (h *harness) settled(s *ledgerv1.Subject) Taint {
	t, err := h.Settled(h.tb.Context(), s, 0)
	h.ok(err)
	return t
}

// slice does by hand what a stopped worker would, in as few steps as the test likes.
func (h *harness) slice(steps int) {
	h.index.work(steps)
	b := h.db.NewBatch()
	defer b.Close()
	h.ok(h.publish(b, h.committed()))
}

// drain spreads all that is queued, with the worker stopped, and returns how many slices that took.
func (h *harness) drain() (slices int) {
	for ; !h.index.progress.idle(); slices++ {
		h.slice(sliceSteps)
	}
	return slices
}

func (h *harness) provenancePage(req *ledgerv1.GetProvenanceRequest) *ledgerv1.GetProvenanceResponse {
	page, err := h.PinProvenance(req)
	h.ok(err)
	h.AwaitSpread(h.tb.Context(), page.Wait)
	res, err := h.Provenance(h.tb.Context(), req, page)
	h.ok(err)
	return res
}

func (h *harness) provenance(req *ledgerv1.GetProvenanceRequest) (pages []*ledgerv1.GetProvenanceResponse) {
	for {
		res := h.provenancePage(req)
		if pages, req.PageToken = append(pages, res), res.NextPageToken; req.PageToken == "" {
			return pages
		}
	}
}

func (h *harness) lineagePage(req *ledgerv1.GetLineageRequest) *ledgerv1.GetLineageResponse {
	page, err := h.PinLineage(req)
	h.ok(err)
	h.AwaitSpread(h.tb.Context(), page.Wait)
	res, err := h.Lineage(h.tb.Context(), req, page)
	h.ok(err)
	return res
}

func (h *harness) lineage(req *ledgerv1.GetLineageRequest) (pages []*ledgerv1.GetLineageResponse) {
	for {
		res := h.lineagePage(req)
		if pages, req.PageToken = append(pages, res), res.NextPageToken; req.PageToken == "" {
			return pages
		}
	}
}

func message(id any) *ledgerv1.Subject { return &ledgerv1.Subject{MessageId: fmt.Sprint(id)} }

func derived(id any, parents ...any) *ledgerv1.Record {
	r := &ledgerv1.Record{Kind: audit.KindDerived, Agent: fmt.Sprint("agent-", id), Subject: message(id)}
	for _, parent := range parents {
		r.Parents = append(r.Parents, message(parent))
	}
	return r
}

func authorized(id any, labels ...string) *ledgerv1.Record {
	return &ledgerv1.Record{Kind: audit.KindAuthorized, Subject: message(id), Recipient: "orders", Caller: "buyer", Digest: "sha256:00", Labels: labels}
}

func flagged(id any, labels ...string) *ledgerv1.Record {
	return &ledgerv1.Record{Kind: audit.KindFlagged, Subject: message(id), Labels: labels, Reason: "found later"}
}

func labelled(r *ledgerv1.Record, labels ...string) *ledgerv1.Record {
	r.Labels = labels
	return r
}

func wantTaint(tb testing.TB, what string, got, want Taint) {
	tb.Helper()
	if fmt.Sprintf("%+v", got) != fmt.Sprintf("%+v", want) {
		tb.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}
