package fsm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// The folders under Options.Dir.
const (
	stateDir = "state"
	// nextDir is a whole, verified state that is about to replace stateDir.
	nextDir = "state.next"
	// scratchPrefix starts the name of a copy on its way in or out. None outlives its process.
	scratchPrefix = "state.tmp-"
)

func (o Options) scratch() string { return o.path(scratchPrefix + rand.Text()) }

// Export copies the state as it now is. It reads the whole state first, so that damage stops this
// node instead of reaching another node or a backup.
func (m *Machine) Export(ctx context.Context) (*Archive, error) {
	if err := m.Scrub(ctx); err != nil {
		return nil, err
	}
	dir, applied := m.opts.scratch(), m.Applied().Index
	if err := m.Sync(); err != nil {
		return nil, err
	}
	err := m.hold(func(st *state) error { return st.db.Checkpoint(dir) })
	if err != nil {
		return nil, err
	}
	archive, err := newArchive(m.opts.fs(), dir, applied)
	if err != nil {
		return nil, errors.Join(err, m.opts.fs().RemoveAll(dir))
	}
	return archive, nil
}

// Staged is a state that has been received and verified, and is not yet in use.
type Staged struct {
	// Applied is the index of the last entry in it.
	Applied uint64

	opts Options
	dir  string
}

// Stage unpacks an archive beside the state, and verifies it.
func Stage(o Options, archive io.Reader) (*Staged, error) {
	staged := &Staged{opts: o, dir: o.scratch()}
	promised, err := unpack(o.fs(), staged.dir, archive)
	if err == nil {
		staged.Applied, err = checkState(o, staged.dir, false)
	}
	if err == nil && staged.Applied < promised {
		err = fmt.Errorf("the copy is damaged: it ends at entry %d and should reach %d", staged.Applied, promised)
	}
	if err != nil {
		return nil, errors.Join(err, staged.Discard())
	}
	return staged, nil
}

// Discard removes a state that will not be used.
func (s *Staged) Discard() error { return s.opts.fs().RemoveAll(s.dir) }

// Open makes the staged state the state of a folder that has no open Machine.
func (s *Staged) Open() (*Machine, error) {
	if err := s.promote(); err != nil {
		return nil, err
	}
	return Open(s.opts)
}

// promote is the commit point of an install. A crash before it leaves the old state, and a crash
// after it leaves nextDir, which Open switches to.
func (s *Staged) promote() error {
	if err := s.opts.fs().Rename(s.dir, s.opts.path(nextDir)); err != nil {
		return err
	}
	return syncDir(s.opts.fs(), s.opts.Dir)
}

// Install replaces the state with a staged one, unless it is as far along already. After an error
// the node must stop.
func (m *Machine) Install(staged *Staged) error {
	m.swap.Lock()
	defer m.swap.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed || staged.Applied <= m.state.progress.Applied {
		return staged.Discard()
	}
	if err := staged.promote(); err != nil {
		return err
	}
	m.closed = true
	if err := m.state.close(); err != nil {
		return err
	}
	if err := switchToNext(m.opts); err != nil {
		return err
	}
	st, err := openState(m.opts.path(stateDir), m.opts.store())
	if err != nil {
		return err
	}
	m.state, m.closed = st, false
	m.publish()
	return nil
}

// settleFolders finishes an install that a crash interrupted, and clears away scratch copies.
func settleFolders(o Options) error {
	names, err := o.fs().List(o.Dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if strings.HasPrefix(name, scratchPrefix) {
			if err := o.fs().RemoveAll(o.path(name)); err != nil {
				return err
			}
		}
	}
	if slices.Contains(names, nextDir) {
		return switchToNext(o)
	}
	return nil
}

// switchToNext may be interrupted anywhere and run again: nextDir stands until its last step.
func switchToNext(o Options) error {
	if err := o.fs().RemoveAll(o.path(stateDir)); err != nil {
		return err
	}
	if err := o.fs().Rename(o.path(nextDir), o.path(stateDir)); err != nil {
		return err
	}
	return syncDir(o.fs(), o.Dir)
}
