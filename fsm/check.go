package fsm

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/replay-ledger/ledgerd/fsm/internal/provenance"
	"github.com/replay-ledger/ledgerd/fsm/internal/store"
)

// scrubStepBytes bounds how long a scrub holds off an install or a shutdown.
const scrubStepBytes = 8 << 20

// Scrub reads every stored byte, so that Pebble checks its checksums and reports damage to
// Options.Fail.
func (m *Machine) Scrub(ctx context.Context) error {
	for from := []byte(nil); ; {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := m.hold(func(st *state) (err error) {
			from, err = scrubStep(st.db, from)
			return err
		})
		if err != nil || from == nil {
			return err
		}
	}
}

// scrubStep starts at the beginning if from is nil. It returns the key to go on from, or nil at the end.
func scrubStep(db pebble.Reader, from []byte) (next []byte, err error) {
	read := 0
	err = store.Scan(db, from, nil, func(key, value []byte) (bool, error) {
		if read >= scrubStepBytes {
			next = slices.Clone(key)
			return false, nil
		}
		read += len(key) + len(value)
		return true, nil
	})
	return next, err
}

// Check verifies the state of a stopped node without changing it: every checksum, the replay set
// against its sum, and every record against the Merkle tree. It returns the applied index.
func Check(o Options) (uint64, error) {
	if _, err := o.fs().Stat(o.path(nextDir)); err == nil {
		return checkState(o, o.path(nextDir), true)
	}
	return checkState(o, o.path(stateDir), true)
}

func checkState(o Options, dir string, deep bool) (applied uint64, err error) {
	var damage atomic.Pointer[error]
	db, err := store.Open(dir, store.Options{FS: o.FS, ReadOnly: true, Fail: func(err error) { damage.Store(&err) }})
	if err != nil {
		return 0, err
	}
	defer func() {
		err = errors.Join(err, db.Close())
		if found := damage.Load(); found != nil {
			err = *found
		}
	}()
	st := &state{db: db}
	if err := st.load(); err != nil {
		return 0, err
	}
	if !deep {
		return st.progress.Applied, provenance.CheckVersion(db)
	}
	if err := store.Scan(db, nil, nil, func(_, _ []byte) (bool, error) { return true, nil }); err != nil {
		return 0, err
	}
	return st.progress.Applied, provenance.Check(db)
}
