package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cockroachdb/pebble/v2"

	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/ledger/internal/raftlog"
)

// ErrDamaged marks a folder whose contents cannot be trusted.
var ErrDamaged = errors.New("this node's data is damaged")

// haltedFile keeps a node down once it has found damage that a restart might not find again.
const haltedFile = "HALTED"

// IsDamage reports whether err means that a folder cannot be used again.
func IsDamage(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, raftlog.ErrDamaged) || pebble.IsCorruptionError(err)
}

// halt does not return.
func (n *Node) halt(cause error) {
	if IsDamage(cause) {
		// If this fails too, the node still stops.
		_ = writeFile(n.cfg.Dir, haltedFile, []byte(cause.Error()))
	}
	n.cfg.Halt(explain(n.cfg.Dir, cause))
}

func checkNotHalted(dir string) error {
	cause, err := os.ReadFile(filepath.Join(dir, haltedFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(fmt.Errorf("%w: it halted earlier because %s", ErrDamaged, cause), err)
}

// stateError takes a state that will not open for damage, unless the cause is known to lie elsewhere.
func stateError(err error) error {
	for _, other := range []error{fsm.ErrNewer, fs.ErrPermission, syscall.ENOSPC, syscall.EMFILE, syscall.EROFS} {
		if errors.Is(err, other) {
			return err
		}
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

// checkReached finds a state that has lost entries which the log no longer has.
func checkReached(applied uint64, snapshot raftlog.Snapshot) error {
	if applied < snapshot.Applied {
		return fmt.Errorf("%w: the state ends at entry %d, and had reached %d", ErrDamaged, applied, snapshot.Applied)
	}
	return nil
}

// explain adds the remedy to an error that stops a node.
func explain(dir string, err error) error {
	if !IsDamage(err) {
		return fmt.Errorf("%s: %w", dir, err)
	}
	return fmt.Errorf("%s: %w. Replace the node: run ledgerctl cluster remove with its id, empty the folder, "+
		"and run ledgerd serve --join with a new invite. If no majority is left, use ledgerd restore", dir, err)
}
