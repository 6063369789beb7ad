package provenance

import (
	"bytes"
	"fmt"
	"iter"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/klauspost/compress/s2"
	"golang.org/x/mod/sumdb/tlog"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
)

// A block is large enough to compress well, and small enough to read for the sake of one item. It
// holds the work of one commit at most, so it is never rewritten.
const (
	lineBlockBytes = 16 << 10
	hashesPerBlock = 128
)

// A block of lines is stored as it is, or from compressFromBytes on as compressedMark and an S2
// block. Pebble would compress it too, but again at each compaction, and only after it had filled a
// memtable. A small one is left to Pebble, which compresses it along with its neighbours.
const (
	compressFromBytes = 8 << 10
	compressedMark    = 0
)

var (
	lineBlocks = series{prefixLines}
	hashBlocks = series{prefixHashes}
)

// tail is the end of the log: the tree through the last Append, and what Commit has yet to write.
type tail struct {
	tree    audit.Tree
	lines   []byte // each ends in a newline
	blocks  []lineBlock
	hashes  []tlog.Hash
	scratch []byte
}

type lineBlock struct {
	position uint64
	offset   int // in tail.lines
}

func (t *tail) append(r *ledgerv1.Record) (lineBytes int) {
	start := len(t.lines)
	if len(t.blocks) == 0 || start-t.blocks[len(t.blocks)-1].offset >= lineBlockBytes {
		t.blocks = append(t.blocks, lineBlock{r.Position, start})
	}
	t.lines = audit.AppendLine(t.lines, r)
	t.hashes = t.tree.Append(t.lines[start:], t.hashes)
	t.lines = append(t.lines, '\n')
	return len(t.lines) - 1 - start
}

func (t *tail) flush(b *pebble.Batch) error {
	for i, block := range t.blocks {
		end := len(t.lines)
		if i+1 < len(t.blocks) {
			end = t.blocks[i+1].offset
		}
		if err := b.Set(lineBlocks.key(block.position), t.pack(t.lines[block.offset:end]), nil); err != nil {
			return err
		}
	}
	index := storedHashes(t.blocks[0].position)
	for hashes := range slices.Chunk(t.hashes, hashesPerBlock) {
		op := b.SetDeferred(len(hashBlocks)+8, len(hashes)*tlog.HashSize)
		copy(op.Key, hashBlocks.key(index))
		for i := range hashes {
			copy(op.Value[i*tlog.HashSize:], hashes[i][:])
		}
		if err := op.Finish(); err != nil {
			return err
		}
		index += uint64(len(hashes))
	}
	t.lines, t.blocks, t.hashes = t.lines[:0], t.blocks[:0], t.hashes[:0]
	return nil
}

// pack returns a block of lines as it is stored. The result is good until the next call.
func (t *tail) pack(lines []byte) []byte {
	if len(lines) < compressFromBytes {
		return lines
	}
	t.scratch = slices.Grow(append(t.scratch[:0], compressedMark), s2.MaxEncodedLen(len(lines)))
	return t.scratch[:1+len(s2.Encode(t.scratch[1:cap(t.scratch)], lines))] //nolint:staticcheck // S2 is part of the stored format
}

// blockAt returns the block of lines that holds a position, and the position at which it starts.
func (c *cursor) blockAt(position uint64) (start uint64, lines []byte) {
	start, stored, _ := c.last(lineBlocks, 0, position+1)
	if len(stored) == 0 || stored[0] != compressedMark {
		return start, stored
	}
	if c.expanded == nil || c.expandedAt != start {
		var err error
		if c.expanded, err = s2.Decode(c.expanded, stored[1:]); err != nil {
			c.fail(fmt.Errorf("%w: the lines from record %d: %w", errDamaged, start, err))
		}
		c.expandedAt = start
	}
	return start, c.expanded
}

// storedHashes returns how many hashes a tree of size records has stored.
func storedHashes(size uint64) uint64 { return uint64(tlog.StoredHashCount(int64(size))) }

// lines yields the positions [from, to) with their lines, which have no newline. The cursor must
// not be used for anything else meanwhile.
func (c *cursor) lines(from, to uint64) iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		for from < to {
			position, block := c.blockAt(from)
			before := from
			for line := range bytes.Lines(block) {
				if position == from {
					if from == to || !yield(position, line[:len(line)-1]) {
						return
					}
					from++
				}
				position++
			}
			if from == before {
				c.fail(fmt.Errorf("%w: record %d is missing", errDamaged, from))
				return
			}
		}
	}
}

func (c *cursor) line(position uint64) []byte {
	for _, line := range c.lines(position, position+1) {
		return line
	}
	return nil
}

// record returns the record at position, or an empty one after an error.
func (c *cursor) record(position uint64) *ledgerv1.Record { return c.parse(position, c.line(position)) }

func (c *cursor) parse(position uint64, line []byte) *ledgerv1.Record {
	r, err := audit.ParseLine(line)
	if err != nil {
		c.fail(fmt.Errorf("%w: record %d: %w", errDamaged, position, err))
		return new(ledgerv1.Record)
	}
	return r
}

// ReadHashes makes a cursor a [tlog.HashReader].
func (c *cursor) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	var first uint64
	var block []byte
	holds := func(index uint64) bool { return index >= first && index-first < uint64(len(block)/tlog.HashSize) }
	for i, signed := range indexes {
		index := uint64(signed)
		if !holds(index) {
			first, block, _ = c.last(hashBlocks, 0, index+1)
		}
		if !holds(index) {
			c.fail(fmt.Errorf("%w: tree hash %d is missing", errDamaged, index))
			return nil, c.err
		}
		hashes[i] = tlog.Hash(block[(index-first)*tlog.HashSize:])
	}
	return hashes, nil
}
