package raftlog

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
)

// endMark is a file that holds an index which the log is known to reach. Entries have checksums,
// but nothing in bolt shows that the last of them are missing, or that the file is an older copy.
//
// It is raised after the log's fsync and without one of its own, so it may lag and never leads.
type endMark struct{ file *os.File }

func openEnd(path string, flag int) (*endMark, error) {
	file, err := os.OpenFile(path, flag, 0o600)
	return &endMark{file}, err
}

func (e *endMark) read() (uint64, error) {
	data, err := io.ReadAll(e.file)
	if err != nil {
		return 0, err
	}
	value, ok := unseal(data)
	if !ok || len(value) != 8 {
		return 0, fmt.Errorf("%s fails its checksum", EndFile)
	}
	return binary.BigEndian.Uint64(value), nil
}

func (e *endMark) raise(index uint64) error {
	_, err := e.file.WriteAt(seal(binary.BigEndian.AppendUint64(nil, index)), 0)
	return err
}

// lower must come before the log is cut, and is synced.
func (e *endMark) lower(index uint64) error {
	if err := e.raise(index); err != nil {
		return err
	}
	return e.file.Sync()
}

func seal(value []byte) []byte {
	return binary.BigEndian.AppendUint32(value, crc32.Checksum(value, castagnoli))
}

func unseal(data []byte) (value []byte, ok bool) {
	n := len(data) - 4
	if n < 0 {
		return nil, false
	}
	return data[:n], binary.BigEndian.Uint32(data[n:]) == crc32.Checksum(data[:n], castagnoli)
}
