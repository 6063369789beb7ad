package fsm

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/replay-ledger/ledgerd/fsm/internal/provenance"
	"github.com/replay-ledger/ledgerd/fsm/internal/replay"
	"github.com/replay-ledger/ledgerd/fsm/internal/store"
)

var (
	progressKey = []byte{store.PrefixMachine, 'p'}
	adminKey    = []byte{store.PrefixMachine, 'a'}
)

// state is one open database with what is held in memory beside it.
type state struct {
	db       *pebble.DB
	progress progress
	admin    *Admin
	replay   *replay.Set
	log      *provenance.Log
	refusals refusalWindows
	entries  entryParser
}

// progress is written with every entry.
type progress struct {
	// Applied is the index of the last entry applied.
	Applied uint64
	// StampMicros is the last agreed stamp.
	StampMicros int64
	// Leaps counts jumps ahead of ledger time. Compaction waits while some are not waited out.
	Leaps, LeapsWaitedOut uint64
	// Wins covers every stamp at which a key was spent. A fence finds clock leaps in it.
	Wins spans
	// ReplaySum and Revision repeat what is stored elsewhere, to show up a lost table file.
	ReplaySum [2]uint64
	Revision  uint64
}

func openState(dir string, o store.Options) (*state, error) {
	db, err := store.Open(dir, o)
	if err != nil {
		return nil, err
	}
	st := &state{db: db}
	if err = st.load(); err == nil {
		st.log, err = provenance.Open(db, o.Fail)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return st, nil
}

// load reads all but the record log, and checks that the parts belong together.
func (st *state) load() (err error) {
	if st.admin, err = loadAdmin(st.db); err != nil {
		return err
	}
	data, err := store.Get(st.db, progressKey)
	if err != nil {
		return err
	}
	if data != nil {
		if _, err := binary.Decode(data, binary.BigEndian, &st.progress); err != nil {
			return fmt.Errorf("the applied index: %w", err)
		}
	}
	if st.refusals, err = loadRefusals(st.db); err != nil {
		return err
	}
	if st.replay, err = replay.Load(st.db); err != nil {
		return err
	}
	if st.replay.Sum() != st.progress.ReplaySum || st.admin.Revision != st.progress.Revision {
		return fmt.Errorf("the replay set and policy are not those that entry %d left", st.progress.Applied)
	}
	return nil
}

func (st *state) close() error {
	st.log.Close()
	return errors.Join(st.db.Flush(), st.db.Close())
}

// Hash is the same on every node that has applied the same entries. It covers the record log, the
// policy and the replay set, and none of how they are stored.
type Hash [sha256.Size]byte

func (st *state) hash() Hash {
	size, root := st.log.Head()
	sum := st.replay.Sum()
	text := append(append(make([]byte, 0, 96), root[:]...), st.admin.policyHash[:]...)
	for _, n := range [...]uint64{size, st.admin.Revision, sum[0], sum[1]} {
		text = binary.BigEndian.AppendUint64(text, n)
	}
	return sha256.Sum256(text)
}
