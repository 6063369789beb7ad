package raftlog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/hashicorp/raft"
	bolterrors "go.etcd.io/bbolt/errors"
)

var errClosed = bolterrors.ErrDatabaseNotOpen

func inUse(err error) error {
	if errors.Is(err, bolterrors.ErrTimeout) {
		return ErrInUse
	}
	return err
}

// OpenReadOnly verifies the whole store, and opens it for reading.
func OpenReadOnly(dir string) (_ *Store, err error) {
	s := &Store{fail: func(error) {}}
	if s.end, err = openEnd(filepath.Join(dir, EndFile), os.O_RDONLY); err != nil {
		return nil, damaged(err)
	}
	if err := s.verify(dir); err != nil {
		s.end.file.Close()
		if s.bolt != nil {
			s.bolt.Close()
		}
		return nil, damaged(err)
	}
	return s, nil
}

func damaged(err error) error {
	if errors.Is(err, ErrDamaged) || errors.Is(err, ErrInUse) || errors.Is(err, os.ErrPermission) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

func (s *Store) verify(dir string) (err error) {
	// bolt follows page numbers through a memory map without checking them.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%s cannot be read: %v", LogFile, p)
		}
	}()
	if s.bolt, err = openBolt(dir, true); err != nil {
		return err
	}
	if err := verifyPages(filepath.Join(dir, LogFile)); err != nil {
		return err
	}
	if err := s.loadStable(); err != nil {
		return err
	}
	return s.verifyEntries()
}

func (s *Store) verifyEntries() error {
	first, err := s.bolt.FirstIndex()
	if err != nil {
		return err
	}
	last, err := s.bolt.LastIndex()
	if err != nil {
		return err
	}
	end, err := s.end.read()
	if err != nil {
		return err
	}
	snapshot := s.stable.Snapshot.Index
	if first > snapshot+1 || first > last || first == 0 && last != 0 {
		return fmt.Errorf("it holds entries %d to %d, and should start by %d", first, last, snapshot+1)
	}
	if max(last, snapshot) < end {
		return fmt.Errorf("it ends at entry %d, and had reached %d", last, end)
	}
	for index := first; last != 0 && index <= last; index++ {
		var l raft.Log
		if err := s.read(index, &l); errors.Is(err, raft.ErrLogNotFound) {
			return fmt.Errorf("entry %d is missing", index)
		} else if err != nil {
			return err
		}
		s.weigh(&l)
	}
	return nil
}
