package provenance

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/replay-ledger/ledgerd/fsm/internal/store"
)

// storeVersion covers every key and value of this package.
const storeVersion = 2

// head returns the stored version and size, which are zero for an empty log, and loads the stamps
// that are stored with them.
func (c *cursor) head(s *stamps) (version, size uint64) {
	d := decoder{data: c.get([]byte{prefixHead})}
	if !d.more() {
		return 0, 0
	}
	if version = d.number(); version > storeVersion {
		c.fail(fmt.Errorf("the record log has version %d and this build reads up to %d: %w", version, storeVersion, store.ErrNewer))
		return 0, 0
	}
	d.numbers(&size, &s.latest, &s.highest)
	c.fail(d.err("the head"))
	return version, size
}

// CheckVersion fails if the log in db is too new for Open.
func CheckVersion(db *pebble.DB) error {
	c := newCursor(db)
	c.head(new(stamps))
	return c.close()
}

// migrate prepares a log of version 1, which left no subject unfiled. The next append raises the
// version, and cannot reach the disk ahead of this write.
func migrate(db *pebble.DB) error {
	c := newCursor(db)
	version, size := c.head(new(stamps))
	if err := c.close(); err != nil || version != 1 {
		return err
	}
	return db.Set([]byte{prefixFiled}, appendNumbers(nil, size), pebble.NoSync)
}
