package provenance

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/replay-ledger/ledgerd/audit"
)

// Check reads the whole log, and reports the first line that does not hash to the stored tree. The
// database may be read-only.
func Check(db *pebble.DB) error {
	lines, hashes := newCursor(db), newCursor(db)
	_, size := lines.head(new(stamps))
	if _, _, ok := lines.first(lineBlocks, size, never); ok {
		lines.fail(fmt.Errorf("%w: it has lines past its size, %d", errDamaged, size))
	}
	var tree audit.Tree
	var computed []tlog.Hash
	for position, line := range lines.lines(0, size) {
		computed = tree.Append(line, computed)
		if len(computed) < hashesPerBlock && position+1 < size {
			continue
		}
		if hashes.compare(storedHashes(position+1)-uint64(len(computed)), computed); hashes.err != nil {
			break
		}
		computed = computed[:0]
	}
	return errors.Join(lines.close(), hashes.close())
}

// compare fails the cursor unless the stored hashes from index first on are the computed ones.
func (c *cursor) compare(first uint64, computed []tlog.Hash) {
	indexes := make([]int64, len(computed))
	for i := range indexes {
		indexes[i] = int64(first) + int64(i)
	}
	stored, _ := c.ReadHashes(indexes) // an error stays with the cursor
	for i := range stored {
		if stored[i] != computed[i] {
			level, n := tlog.SplitStoredHashIndex(indexes[i])
			c.fail(fmt.Errorf("%w: record %d does not hash to the stored tree", errDamaged, (n+1)<<level-1))
		}
	}
}
