package fsm

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// busyRig has keys, records, and some compaction behind it.
func busyRig(t *testing.T) *rig {
	r := newRig(t)
	t.Cleanup(r.close)
	r.change(Change{Policy: parsePolicy([]string{"shop:jws:1h", "keys:external:1h"})})
	for i := range 30 {
		var batch Batch
		for _, recipient := range []string{"shop", "keys"} {
			r.add(&batch, use{recipient: recipient, key: fmt.Sprint(i), validUntil: r.now.Add(time.Minute)})
		}
		r.apply(batch)
		r.now = r.now.Add(10 * time.Second)
		r.compact(false)
	}
	return r
}

// crashPoints runs work, and returns the disk as a crash before each of its writes would leave it:
// after a power loss, and after a kill.
func crashPoints(mem *vfs.MemFS, work func(vfs.FS)) (disks []*vfs.MemFS) {
	var mu sync.Mutex
	rng := rand.New(rand.NewPCG(1, 2))
	work(errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			mu.Lock()
			defer mu.Unlock()
			disks = append(disks, mem.CrashClone(vfs.CrashCloneCfg{}), mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rng}))
		}
		return nil
	})))
	return disks
}

func TestACrashAtAnyStepOfApplyOrInstallRecoversTheSameState(t *testing.T) {
	if testing.Short() {
		t.Skip("it opens the state once for each file operation")
	}
	leader := busyRig(t)
	archive := leader.export()
	mem, follower := emptyMachine()
	check(follower.Close())

	disks := crashPoints(mem, func(fs vfs.FS) {
		m := must(Open(optionsOn(fs)))
		for i, entry := range leader.entries[:8] {
			must(m.Apply(uint64(i+1), entry))
			check(m.Sync())
		}
		check(m.Install(must(Stage(optionsOn(fs), bytes.NewReader(archive)))))
		check(m.Close())
	})

	reached := map[uint64]bool{}
	for i, disk := range disks {
		m, err := Open(optionsOn(disk))
		if err != nil {
			t.Fatalf("crash point %d: %v", i, err)
		}
		reached[m.Applied().Index] = true
		leader.catchUp(m)
		leader.expectMark(m.Applied())
		check(m.Close())
		if names := must(disk.List("/node")); len(names) != 1 {
			t.Fatalf("crash point %d left %v", i, names)
		}
	}
	if len(reached) != 10 {
		t.Errorf("the crashes left the state at %v, want each of entries 0 to 8 and the snapshot's", reached)
	}
}

func TestAFailedFlushStopsTheNodeUnlessItOnlyLackedADescriptor(t *testing.T) {
	for cause, stops := range map[error]bool{syscall.EIO: true, syscall.ENOSPC: true, syscall.EMFILE: false} {
		mem, m := emptyMachine()
		check(m.Close())
		var broken atomic.Bool
		o := optionsOn(errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, ".sst") && broken.Swap(false) {
				return cause
			}
			return nil
		})))
		failures := make(chan error, 1)
		o.Fail = func(err error) { failures <- err }
		m = must(Open(o))
		must(m.Apply(1, Entry(Version, Stamp{Time: noon})))
		broken.Store(true)
		check(m.Close())
		if stopped := len(failures) > 0 && errors.Is(<-failures, cause); stopped != stops || broken.Load() {
			t.Errorf("%v: stopped is %v, want %v", cause, stopped, stops)
		}
		if applied := must(Check(o)); applied != 1 {
			t.Errorf("%v: the second try left the state at entry %d", cause, applied)
		}
	}
}

func TestAnOlderSnapshotIsNotInstalled(t *testing.T) {
	r := busyRig(t)
	archive := r.export()
	r.spend(use{recipient: "keys", key: "later", validUntil: r.now.Add(time.Minute)})
	before := r.m.Applied()
	check(r.m.Install(must(Stage(optionsOn(r.fs), bytes.NewReader(archive)))))
	r.expectMark(before)
}

func TestADamagedArchiveIsRefusedAndLeavesNothing(t *testing.T) {
	r := busyRig(t)
	archive := r.export()
	rng := rand.New(rand.NewPCG(3, 4))
	for i := range 60 {
		damaged, at := bytes.Clone(archive), rng.IntN(len(archive))
		switch i % 3 {
		case 0:
			damaged[at] ^= 1 << rng.IntN(8)
		case 1:
			damaged = damaged[:at]
		case 2:
			damaged = append(damaged, byte(at))
		}
		if _, err := Stage(optionsOn(r.fs), bytes.NewReader(damaged)); err == nil {
			t.Fatalf("damage %d at byte %d went unnoticed", i, at)
		}
	}
	if names := must(r.fs.List("/node")); len(names) != 1 {
		t.Errorf("left %v", names)
	}
}

func TestDataFromALaterReleaseIsRefused(t *testing.T) {
	r := busyRig(t)
	later := strings.Replace(string(r.export()), `"version":1`, `"version":2`, 1)
	if _, err := Stage(optionsOn(r.fs), strings.NewReader(later)); !errors.Is(err, ErrNewer) {
		t.Errorf("a later archive: %v", err)
	}
	if _, err := r.m.Apply(1000, Entry(Version+1, Stamp{Time: r.now})); !errors.Is(err, ErrNewer) {
		t.Errorf("a later entry: %v", err)
	}
	check(r.m.state.db.Set(adminKey, []byte(`{"version":2,"tokens":7}`), pebble.NoSync))
	r.close()
	if _, err := Open(optionsOn(r.fs)); !errors.Is(err, ErrNewer) {
		t.Errorf("a later state: %v", err)
	}
}

func TestAStateThatHasLostKeysDoesNotOpen(t *testing.T) {
	r := busyRig(t)
	check(r.m.state.db.DeleteRange([]byte("k"), []byte("l"), pebble.NoSync))
	r.close()
	if _, err := Open(optionsOn(r.fs)); err == nil {
		t.Error("it opened")
	}
	if _, err := Check(optionsOn(r.fs)); err == nil {
		t.Error("it passed the check")
	}
}

func TestOpenNeverCreatesAState(t *testing.T) {
	fs := vfs.NewMem()
	check(fs.MkdirAll("/node", 0o700))
	if _, err := Open(optionsOn(fs)); err == nil {
		t.Error("it opened")
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add([]byte(`{"format":"ledgerd-state","version":1,"applied":1,"files":[{"name":"a","size":1}]}` + "\nx"))
	f.Add([]byte(`{"format":"ledgerd-state","version":1,"files":[{"name":"../a","size":0}]}` + "\n"))
	f.Fuzz(func(t *testing.T, archive []byte) {
		fs := vfs.NewMem()
		_, _ = unpack(fs, "/dir", bytes.NewReader(archive))
		if names := must(fs.List("/")); len(names) > 1 || len(names) == 1 && names[0] != "dir" {
			t.Fatalf("it wrote %v", names)
		}
	})
}

func FuzzCommands(f *testing.F) {
	var batch Batch
	batch.Consume(1, Spend{Slot: 1})
	batch.Tick(0)
	f.Add(Entry(Version, Stamp{Time: noon}, batch))
	f.Fuzz(func(t *testing.T, entry []byte) {
		_, commands, err := new(entryParser).parse(entry)
		count := 0
		for rest := commands; err == nil && len(rest) > 0; count++ {
			var c command
			if c, rest, err = nextCommand(rest); err == nil && c.kind <= kindAuthorize {
				parseSpend(c.prefix)
			}
		}
		if err != nil {
			return
		}
		whole := Batch{commands, count}
		var parts []Batch
		for part := range whole.Split(100) {
			parts = append(parts, part)
		}
		if again := Concat(parts); again.Count != whole.Count || !bytes.Equal(again.Data, whole.Data) {
			t.Fatalf("splitting %x gave %v", commands, parts)
		}
	})
}
