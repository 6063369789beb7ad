package raftlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"

	"github.com/replay-ledger/ledgerd/internal/pebbledb"
)

// ErrDamaged marks a store whose contents cannot be trusted.
var ErrDamaged = errors.New("the Raft log is damaged")

// OpenReadOnly verifies the whole store, and opens it for reading.
func OpenReadOnly(dir string) (*Store, error) {
	s := &Store{fail: func(error) {}}
	err := s.verify(dir)
	if err == nil {
		return s, nil
	}
	_ = s.Close() // nothing was written
	if errors.Is(err, syscall.EAGAIN) {
		return nil, ErrInUse // readers share bolt's lock, and not Pebble's
	}
	for _, known := range []error{ErrDamaged, ErrInUse, os.ErrPermission, syscall.EMFILE, syscall.EROFS} {
		if errors.Is(err, known) {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
}

func (s *Store) verify(dir string) (err error) {
	// bolt follows page numbers through a memory map without checking them.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("it cannot be read: %v", p)
		}
	}()
	if s.end, err = openEnd(dir, os.O_RDONLY); err != nil {
		return err
	}
	if s.bolt, err = openBolt(dir, true); err != nil {
		return err
	}
	if err := verifyPages(filepath.Join(dir, VoteFile)); err != nil {
		return err
	}
	if err := s.loadStable(); err != nil {
		return err
	}
	// The read that meets damage returns it too.
	if s.db, err = openPebble(dir, pebbledb.Options{ReadOnly: true, Fail: s.fail}); err != nil {
		return err
	}
	if err := s.loadOutline(); err != nil {
		return err
	}
	return s.verifyEnds()
}

// loadOutline reads every entry, and checks that each follows the one before.
func (s *Store) loadOutline() error {
	entries, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	defer entries.Close()
	var last position
	for valid := entries.First(); valid; valid = entries.Next() {
		l, termBefore, err := decode(binary.BigEndian.Uint64(entries.Key()), entries.Value())
		if err != nil {
			return err
		}
		if last.index != 0 && last != (position{l.Index - 1, termBefore}) {
			return fmt.Errorf("entry %d of term %d is missing", l.Index-1, termBefore)
		}
		s.outline.add(&l)
		last = position{l.Index, l.Term}
	}
	return entries.Error()
}

func (s *Store) verifyEnds() error {
	end, err := s.end.read()
	if err != nil {
		return err
	}
	snapshot := s.stable.Snapshot.Index
	first, last := s.outline.bounds()
	if first > snapshot+1 {
		return fmt.Errorf("it holds entries %d to %d, and should start by %d", first, last, snapshot+1)
	}
	if end.index > snapshot && !s.outline.has(end) {
		return fmt.Errorf("it ends at entry %d, and lacks entry %d of term %d, which it had reached", last, end.index, end.term)
	}
	return nil
}
