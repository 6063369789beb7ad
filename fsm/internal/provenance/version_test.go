package provenance

import (
	"errors"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/replay-ledger/ledgerd/fsm/internal/store"
)

func (h *harness) stampVersion(version uint64) {
	head := appendNumbers(nil, version, h.size(), h.stamps.latest, h.stamps.highest)
	h.ok(h.db.Set([]byte{prefixHead}, head, pebble.NoSync))
}

func TestALogOfVersion1OpensWithoutReadingItsLines(t *testing.T) {
	h := newHarness(t)
	h.write(authorized("old", "pii"))
	h.file()
	h.ok(h.db.Delete([]byte{prefixFiled}, pebble.NoSync))
	h.stampVersion(1)
	h.shut()
	h.open(false)
	if read := h.index.unfiled.lineBytes; read != 0 {
		t.Errorf("read %d bytes of lines", read)
	}

	h.write(authorized("new", "secret"))
	want := h.index.unfiled.lineBytes
	h.shut()
	h.open(false)
	if read := h.index.unfiled.lineBytes; read != want {
		t.Errorf("after an append, read %d bytes of lines; want %d", read, want)
	}
	wantTaint(t, "old", h.settled(message("old")), Taint{Labels: []string{"pii"}})
	wantTaint(t, "new", h.settled(message("new")), Taint{Labels: []string{"secret"}})
}

func TestALaterVersionIsNotTakenForDamage(t *testing.T) {
	h := newHarness(t)
	h.write(authorized("any"))
	h.ok(CheckVersion(h.db))
	h.stampVersion(storeVersion + 1)
	_, opening := Open(h.db, h.ok)
	for _, err := range []error{opening, CheckVersion(h.db), Check(h.db)} {
		if !errors.Is(err, store.ErrNewer) {
			t.Errorf("got %v", err)
		}
	}
}
