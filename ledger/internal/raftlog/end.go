package raftlog

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// endMark is a file that names an entry which the log is known to reach. Pebble takes damage at the
// end of its WAL or manifest for a write that a crash cut short, and opens without what follows.
//
// It is raised after the log's fsync and without one of its own, so it may lag and never leads.
type endMark struct{ file *os.File }

func openEnd(dir string, flag int) (*endMark, error) {
	file, err := os.OpenFile(filepath.Join(dir, EndFile), flag, 0o600)
	if err != nil {
		return nil, err
	}
	return &endMark{file}, nil
}

func (e *endMark) read() (position, error) {
	data, err := io.ReadAll(e.file)
	if err != nil {
		return position{}, err
	}
	value, ok := unseal(data)
	if !ok || len(value) != 16 {
		return position{}, fmt.Errorf("%s fails its checksum", EndFile)
	}
	return position{binary.BigEndian.Uint64(value), binary.BigEndian.Uint64(value[8:])}, nil
}

func (e *endMark) raise(p position) error {
	value := binary.BigEndian.AppendUint64(make([]byte, 0, 16+checksumBytes), p.index)
	_, err := e.file.WriteAt(seal(binary.BigEndian.AppendUint64(value, p.term)), 0)
	return err
}

// lower must come before the log is cut, and is synced.
func (e *endMark) lower(p position) error {
	if err := e.raise(p); err != nil {
		return err
	}
	return e.file.Sync()
}
