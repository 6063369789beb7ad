package provenance

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/fsm/internal/store"
)

// writeUneven writes entries of many sizes, some of several blocks, with a restart in between.
func (h *harness) writeUneven() (lines [][]byte) {
	for _, n := range []int{1, 1, 3, 0, 290, 7, 64} {
		records := count(n, func(i int) *ledgerv1.Record { return jwsRecord(len(lines) + i) })
		h.write(records...)
		for _, r := range records {
			lines = append(lines, audit.AppendLine(nil, r))
		}
		if n == 3 {
			h.shut()
			h.open(false)
		}
	}
	return lines
}

func TestAnotherImplementationAcceptsTheProofs(t *testing.T) {
	h := newHarness(t)
	tree := testonly.New(rfc6962.DefaultHasher)
	tree.AppendData(h.writeUneven()...)
	if size, root := h.Head(); size != tree.Size() || !bytes.Equal(root[:], tree.Hash()) {
		t.Fatalf("the head is %d, %x; want %d, %x", size, root, tree.Size(), tree.Hash())
	}
	for _, size := range []uint64{1, 2, 129, tree.Size()} {
		for i := range size {
			included, err := h.Proof(&ledgerv1.GetProofRequest{Size: size, Position: &i})
			h.ok(err)
			h.ok(proof.VerifyInclusion(rfc6962.DefaultHasher, i, size, tree.LeafHash(i), included.Hashes, tree.HashAt(size)))
			grew, err := h.Proof(&ledgerv1.GetProofRequest{Size: size, OldSize: &i})
			h.ok(err)
			h.ok(proof.VerifyConsistency(rfc6962.DefaultHasher, i, size, grew.Hashes, tree.HashAt(i), tree.HashAt(size)))
		}
	}
}

func (h *harness) keys() (signer, verifier string) {
	signer, err := audit.NewKey("test")
	h.ok(err)
	verifier, err = audit.VerifierKey(signer)
	h.ok(err)
	return signer, verifier
}

func TestExportsVerifyWhileTheLogGrows(t *testing.T) {
	h := newHarness(t)
	signer, verifier := h.keys()
	size := uint64(len(h.writeUneven()))
	for req, want := range map[*ledgerv1.ExportRequest]uint64{
		{ToTime: at(epochMicros)}:                                     size,
		{FromPosition: new(uint64(17)), ToPosition: new(uint64(300))}: 284,
		{FromPosition: new(uint64(1000))}:                             0,
		{ToTime: at(0)}:                                               0,
	} {
		export, piece, err := h.BeginExport(req, signer)
		h.ok(err)
		file := bytes.NewBuffer(piece.Data)
		for !export.Done() {
			h.stamp++
			h.write(authorized("meanwhile"))
			piece, err = h.ContinueExport(export)
			h.ok(err)
			file.Write(piece.Data)
		}
		report, err := audit.Verify(file, audit.Options{Key: verifier})
		h.ok(err)
		if report.Count != want || piece.Done != want || piece.Total != want {
			t.Errorf("%v: %d records, and progress %d of %d; want %d", req, report.Count, piece.Done, piece.Total, want)
		}
	}
}

func TestALargeBundleSaysThatItIsCut(t *testing.T) {
	h := newHarness(t)
	signer, verifier := h.keys()
	h.write(count(bundleRecords+1, func(int) *ledgerv1.Record { return derived("busy") })...)
	file, err := h.Bundle(message("busy"), signer)
	h.ok(err)
	report, err := audit.Verify(bytes.NewReader(file), audit.Options{Key: verifier})
	h.ok(err)
	if report.Count != bundleRecords || !strings.Contains(strings.Join(report.Notes, ""), "more records") {
		t.Errorf("%d records, with notes %q", report.Count, report.Notes)
	}
}

func TestCheckFindsDamage(t *testing.T) {
	flip := func(key []byte) func(*pebble.DB) error {
		return func(db *pebble.DB) error {
			value, err := store.Get(db, key)
			value[len(value)/2] ^= 1
			return errors.Join(err, db.Set(key, value, pebble.NoSync))
		}
	}
	remove := func(key []byte) func(*pebble.DB) error {
		return func(db *pebble.DB) error { return db.Delete(key, pebble.NoSync) }
	}
	cutShort := func(key []byte) func(*pebble.DB) error {
		return func(db *pebble.DB) error {
			value, err := store.Get(db, key)
			return errors.Join(err, db.Set(key, value[:len(value)-1], pebble.NoSync))
		}
	}
	for words, damage := range map[string]func(*pebble.DB) error{
		"record 3 does not hash":  flip(lineBlocks.key(2)),
		"lines from record 5: s2": cutShort(lineBlocks.key(5)),
		"record 0 does not hash":  flip(hashBlocks.key(0)),
		"record 2 is missing":     remove(lineBlocks.key(2)),
		"tree hash 1 is missing":  remove(hashBlocks.key(1)),
		"lines past its size":     remove([]byte{prefixHead}),
	} {
		h := newHarness(t)
		h.writeUneven()
		h.ok(Check(h.db))
		h.ok(damage(h.db))
		if err := Check(h.db); !errors.Is(err, errDamaged) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
