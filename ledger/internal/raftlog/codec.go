package raftlog

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"
)

// An entry is stored under its index as: index(8) term(8) the term before(8) type(1) data checksum(4).
// The term of the entry before it, or 0 if the log had none, shows up a log in which entries that
// were replaced have come back.
const (
	entryHeaderBytes = 25
	checksumBytes    = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func keyOf(index uint64) []byte { return binary.BigEndian.AppendUint64(nil, index) }

func encodedBytes(l *raft.Log) int { return entryHeaderBytes + len(l.Data) + checksumBytes }

// encode fills a buffer of encodedBytes.
func encode(buffer []byte, l *raft.Log, termBefore uint64) {
	value := buffer[:0]
	for _, n := range [...]uint64{l.Index, l.Term, termBefore} {
		value = binary.BigEndian.AppendUint64(value, n)
	}
	seal(append(append(value, byte(l.Type)), l.Data...))
}

// decode returns an entry whose Data is a part of stored.
func decode(index uint64, stored []byte) (l raft.Log, termBefore uint64, err error) {
	value, ok := unseal(stored)
	if !ok || len(value) < entryHeaderBytes || binary.BigEndian.Uint64(value) != index {
		return l, 0, fmt.Errorf("%w: entry %d is missing or fails its checksum", ErrDamaged, index)
	}
	l = raft.Log{Index: index, Term: binary.BigEndian.Uint64(value[8:]), Type: raft.LogType(value[24]), Data: value[entryHeaderBytes:]}
	return l, binary.BigEndian.Uint64(value[16:]), nil
}

func seal(value []byte) []byte {
	return binary.BigEndian.AppendUint32(value, crc32.Checksum(value, castagnoli))
}

func unseal(data []byte) (value []byte, ok bool) {
	n := len(data) - checksumBytes
	if n < 0 {
		return nil, false
	}
	return data[:n], binary.BigEndian.Uint32(data[n:]) == crc32.Checksum(data[:n], castagnoli)
}
