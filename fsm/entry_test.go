package fsm

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"testing"
	"time"
)

func TestEntriesOfAnySizeComeBackWhole(t *testing.T) {
	var parser entryParser
	for i, count := range []int{0, 1, 143, 144, 5000, 200, 1} {
		var batch Batch
		for n := range count {
			batch.Consume(1, Spend{Slot: 1, Key: ExternalKey("keys", fmt.Sprint(n)), ValidUntil: noon})
		}
		stamp := Stamp{Time: time.UnixMicro(noon.UnixMicro()), Agreed: i%2 == 0, Seed: [16]byte{byte(i)}}
		entry := Entry(Version, stamp, batch, Batch{})
		got, commands, err := parser.parse(entry)
		if err != nil || got != stamp || !bytes.Equal(commands, batch.Data) {
			t.Errorf("%d commands: got %v, %d bytes, %v", count, got, len(commands), err)
		}
		if compressed := len(entry) < len(batch.Data); compressed != (count >= 144) {
			t.Errorf("%d bytes of commands made an entry of %d", len(batch.Data), len(entry))
		}
	}
}

// Stored entries must go on being read, whatever the compressor comes to write.
func TestAStoredCompressedEntryIsRead(t *testing.T) {
	var want Batch
	for range 500 {
		want.Tick(7)
	}
	stored := must(hex.DecodeString("01030006651a82e71000000000000000000000000000000000008452040600190100080d0b000711151900e327"))
	stamp, commands, err := new(entryParser).parse(stored)
	if err != nil || !stamp.Agreed || !stamp.Time.Equal(noon) || !bytes.Equal(commands, want.Data) {
		t.Errorf("got %v, %d bytes, %v", stamp, len(commands), err)
	}
	if _, _, err := new(entryParser).parse(stored[:len(stored)-1]); err == nil {
		t.Error("an entry that was cut short was read")
	}
}
