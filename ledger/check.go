package ledger

import (
	"errors"

	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/ledger/internal/raftlog"
)

// Checked describes a sound folder.
type Checked struct {
	ID string
	// Applied is the last entry in the state. The log holds those from FirstEntry to LastEntry.
	Applied, FirstEntry, LastEntry uint64
}

// Check verifies the folder of a stopped node, and changes nothing. IsDamage tells damage from
// other errors.
func Check(dir string) (Checked, error) {
	log, checked, err := inspect(dir)
	if err != nil {
		return Checked{}, err
	}
	return checked, log.Close()
}

// inspect verifies a folder and returns its log, whose lock keeps the node from starting.
func inspect(dir string) (_ *raftlog.Store, c Checked, err error) {
	defer func() {
		if err != nil {
			err = explain(dir, err)
		}
	}()
	identity, err := loadIdentity(dir)
	if err != nil {
		return nil, c, err
	}
	if err := checkNotHalted(dir); err != nil {
		return nil, c, err
	}
	log, err := raftlog.OpenReadOnly(dir)
	if err != nil {
		return nil, c, err
	}
	if c.Applied, err = fsm.Check(offline(dir)); err != nil {
		err = stateError(err)
	} else {
		err = checkReached(c.Applied, log.Snapshot())
	}
	if err != nil {
		return nil, c, errors.Join(err, log.Close())
	}
	c.ID = identity.ID
	c.FirstEntry, _ = log.FirstIndex()
	c.LastEntry, _ = log.LastIndex()
	return log, c, nil
}
