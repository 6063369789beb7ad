package raftlog

import (
	"bytes"
	"testing"
)

func FuzzEntry(f *testing.F) {
	f.Add(append(keyOf(1), make([]byte, entryHeaderBytes)...))
	f.Add(keyOf(1))
	f.Fuzz(func(t *testing.T, value []byte) {
		for _, stored := range [][]byte{value, seal(bytes.Clone(value))} {
			l, termBefore, err := decode(1, stored)
			if err != nil {
				continue
			}
			again := make([]byte, encodedBytes(&l))
			if encode(again, &l, termBefore); !bytes.Equal(again, stored) {
				t.Errorf("%x was read as %+v, which is stored as %x", stored, l, again)
			}
		}
	})
}
