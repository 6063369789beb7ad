// Package inject is the faulty world that a test node lives in: its clock, its disk and its
// network. The harness steers it through a file beside the node's folder, so what is set outlasts a
// restart. Nothing that ships may import this package.
package inject

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"sync/atomic"
	"time"
)

const pollEvery = 20 * time.Millisecond

// Settings are the faults in force on one node.
type Settings struct {
	// Serial tells one version of the settings from the next.
	Serial int
	// RetainLogBytes is read when the node starts.
	RetainLogBytes int64
	ClockOffset    time.Duration

	// HoldSent and HoldReceived list peer addresses. On connections that this node dialed to them,
	// bytes in that direction are held up, and arrive late once the address is taken off the list.
	HoldSent, HoldReceived []string

	// LowDisk reports next to no free space. FullDisk also fails every write.
	LowDisk, FullDisk bool
	// HoldSyncs keeps every sync of a file waiting.
	HoldSyncs bool
	// PowerOff cuts the power now.
	PowerOff bool
	Crash    Crash
}

// Crash ends the process just before its Nth change to the files of its state and its Raft log. The
// count begins at the first change whose description, such as "rename /data/state.next", contains From.
type Crash struct {
	Nth  int
	From string
	// PowerOff also loses what was not synced.
	PowerOff bool
}

func settingsPath(dir string) string { return dir + ".faults" }
func adoptedPath(dir string) string  { return dir + ".adopted" }

// Save sets the faults of the node whose folder is dir.
func (s Settings) Save(dir string) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	path := settingsPath(dir)
	if err := os.WriteFile(path+".tmp", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

// Adopted reports whether the node has put these settings into force.
func (s Settings) Adopted(dir string) bool {
	serial, _ := os.ReadFile(adoptedPath(dir))
	return string(serial) == strconv.Itoa(s.Serial)
}

// World is the inside view: what a node is given in place of the real clock, disk and network.
type World struct {
	Disk *Disk

	dir      string
	text     []byte
	settings atomic.Pointer[Settings]
}

// Enter returns the world of the node whose folder is dir, and follows its settings from now on.
func Enter(dir string) (*World, error) {
	w := &World{dir: dir}
	w.settings.Store(new(Settings))
	w.Disk = newDisk(w)
	if err := w.reload(); err != nil {
		return nil, err
	}
	go func() {
		for range time.Tick(pollEvery) {
			if err := w.reload(); err != nil {
				panic(err)
			}
		}
	}()
	return w, nil
}

func (w *World) reload() error {
	text, err := os.ReadFile(settingsPath(w.dir))
	if errors.Is(err, fs.ErrNotExist) || err == nil && bytes.Equal(text, w.text) {
		return nil
	}
	next := new(Settings)
	if err := errors.Join(err, json.Unmarshal(text, next)); err != nil {
		return err
	}
	w.text = text
	w.settings.Store(next)
	if next.PowerOff {
		w.Disk.mu.Lock()
		w.Disk.die(true)
	}
	return os.WriteFile(adoptedPath(w.dir), []byte(strconv.Itoa(next.Serial)), 0o600)
}

// Settings returns the settings in force.
func (w *World) Settings() *Settings { return w.settings.Load() }

// Clock is the node's wall clock.
func (w *World) Clock() time.Time { return time.Now().Add(w.Settings().ClockOffset) }
