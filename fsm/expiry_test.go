package fsm

import (
	"encoding/binary"
	"runtime"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAMillionKeysThatExpireInOneSecondGoInBoundedStepsAndFreeTheirRoom(t *testing.T) {
	if testing.Short() {
		t.Skip("a million keys are slow under the race detector; leave out -short")
	}
	const keys, perEntry = 1_000_000, 1000
	// A real disk, so that files do not count as heap.
	options := optionsOn(vfs.Default)
	options.Dir = t.TempDir()
	m := must(Create(options))
	r := &rig{t: t, m: m, now: noon, agreed: true}
	defer r.close()
	r.beginEpoch()
	r.change(Change{Policy: parsePolicy([]string{"keys:external:1h"})})
	// This does at once what Pebble does in its own time.
	tableBytes := func() int64 {
		check(m.state.db.Flush())
		check(m.state.db.Compact(t.Context(), []byte{0}, []byte{0xff}, false))
		return m.state.db.Metrics().Total().TablesSize
	}
	emptyHeap, admin := heapBytes(), m.Admin()

	for i := range uint64(keys / perEntry) {
		var batch Batch
		for n := i * perEntry; n < (i+1)*perEntry; n++ {
			batch.Consume(admin.Revision, Spend{
				Slot: admin.Receiver("keys").Slot, Key: ExternalKey("keys", string(binary.AppendUvarint(nil, n))),
				ValidUntil: noon.Add(time.Minute + time.Duration(n)*time.Microsecond),
			})
		}
		r.apply(batch)
		r.entries[len(r.entries)-1] = nil
	}
	if live := r.live("keys"); live != keys {
		t.Fatalf("%d keys are live", live)
	}
	fullTables, fullHeap := tableBytes(), heapBytes()

	r.now = noon.Add(3 * time.Minute)
	for m.CompactionDue(r.now) {
		before := r.live("keys")
		var batch Batch
		batch.Tick(0)
		r.apply(batch)
		if dropped := before - r.live("keys"); dropped == 0 || dropped > 10_000 {
			t.Fatalf("one step dropped %d keys", dropped)
		}
	}
	if live := r.live("keys"); live != 0 {
		t.Errorf("%d keys are left", live)
	}
	if held, took := heapBytes()-emptyHeap, fullHeap-emptyHeap; held > took/4 {
		t.Errorf("the keys took %d bytes of heap, and %d are still held", took, held)
	}
	if left := tableBytes(); left > fullTables/10 {
		t.Errorf("the keys took %d bytes of tables, and %d are still there", fullTables, left)
	}
}
