package raftlog

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/raft"
)

func TestAWriteReturnsOnlyAfterItsSync(t *testing.T) {
	s, dir := filled(t)
	must(t, s.Close())
	var syncs atomic.Int64
	slowDisk := errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData {
			time.Sleep(20 * time.Millisecond)
			syncs.Add(1)
		}
		return nil
	}))
	s, err := Open(dir, slowDisk, func(err error) { t.Error(err) })
	must(t, err)
	defer s.Close()
	begin := func(index uint64) error { return s.Append([]*raft.Log{entry(index, 1)}) }
	for _, write := range []struct {
		name string
		do   func() error
	}{
		{"an entry", func() error { return s.StoreLog(entry(41, 1)) }},
		{"a wait for an entry", func() error { return errors.Join(begin(42), s.AwaitSynced(42)) }},
		{"a vote after an entry", func() error { return errors.Join(begin(43), s.SetUint64([]byte("term"), 8)) }},
		{"a cut of the end", func() error { return s.DeleteRange(30, 43) }},
	} {
		before := syncs.Load()
		if must(t, write.do()); syncs.Load() == before {
			t.Errorf("%s returned before the log was synced", write.name)
		}
	}
}
