package replay

import (
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/replay-ledger/ledgerd/fsm/internal/store"
)

// On disk the set is blocks of rows, and one summary for each slot:
//
//	'k' 'b' slot(4) bucket(8) raftIndex(8)  →  { key(16) expiry(8) position(8) tag(8) }...
//	'k' 's' slot(4)                         →  live(8) floor(8)
//
// A block holds the rows that one Raft entry wrote for one slot and one bucket of expiry, so every
// node has the same blocks, and compaction is a range delete. Extending a key writes a second row;
// the later expiry wins.
const (
	blockTag   = store.ReplayBlocks
	summaryTag = store.ReplaySummaries

	rowBytes     = 40
	bucketMicros = 2_000_000
)

// place orders the blocks of a slot.
type place struct {
	bucket int64
	index  uint64
}

// bucketOf rounds up: every row of a bucket has expired by the time that names the bucket.
func bucketOf(expiry int64) int64 {
	return (expiry + bucketMicros - 1) / bucketMicros * bucketMicros
}

func slotKey(tag byte, slot uint32) []byte {
	return binary.BigEndian.AppendUint32(append(make([]byte, 0, 22), store.PrefixReplay, tag), slot)
}

func blockKey(slot uint32, p place) []byte {
	key := binary.BigEndian.AppendUint64(slotKey(blockTag, slot), uint64(p.bucket))
	return binary.BigEndian.AppendUint64(key, p.index)
}

func parseBlock(key, value []byte) (uint32, place, error) {
	if len(key) != 22 || len(value)%rowBytes != 0 {
		return 0, place{}, fmt.Errorf("replay block %x has %d bytes", key, len(value))
	}
	p := place{int64(binary.BigEndian.Uint64(key[6:])), binary.BigEndian.Uint64(key[14:])}
	return binary.BigEndian.Uint32(key[2:]), p, nil
}

func appendRow(block []byte, k Key, e Entry) []byte {
	block = append(block, k[:]...)
	block = binary.BigEndian.AppendUint64(block, uint64(e.Expiry))
	block = binary.BigEndian.AppendUint64(block, e.Position)
	return binary.BigEndian.AppendUint64(block, e.Tag)
}

func rows(block []byte) iter.Seq2[Key, Entry] {
	return func(yield func(Key, Entry) bool) {
		for ; len(block) > 0; block = block[rowBytes:] {
			e := Entry{
				Expiry:   int64(binary.BigEndian.Uint64(block[16:])),
				Position: binary.BigEndian.Uint64(block[24:]),
				Tag:      binary.BigEndian.Uint64(block[32:]),
			}
			if !yield(Key(block), e) {
				return
			}
		}
	}
}

func (s Summary) encode() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, s.Live), uint64(s.Floor))
}

func parseSummary(key, value []byte) (uint32, Summary, error) {
	if len(key) != 6 || len(value) != 16 {
		return 0, Summary{}, fmt.Errorf("replay summary %x has %d bytes", key, len(value))
	}
	s := Summary{Live: binary.BigEndian.Uint64(value), Floor: int64(binary.BigEndian.Uint64(value[8:]))}
	return binary.BigEndian.Uint32(key[2:]), s, nil
}
