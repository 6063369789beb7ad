package inject

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Disk is the real file system, with a memory of what has not been synced. When the power goes, each
// file is cut back to its synced length, and new names in folders that were not synced are undone.
//
// A removal counts as durable at once, along with the earlier changes to its folder. So does all that
// an earlier process left.
type Disk struct {
	vfs.FS
	world *World

	// mu is held during each change, and for good once the process is dying.
	mu    sync.Mutex
	files map[*file]struct{}
	names []newName
	// counted is how many changes have been made since counting began for crash.
	counted int
	crash   Crash
}

// newName is an entry of a folder that has not been synced since.
type newName struct {
	folder string
	undo   func() error
}

func newDisk(w *World) *Disk { return &Disk{FS: vfs.Default, world: w, files: map[*file]struct{}{}} }

// change makes one change, unless the settings say that it fails or that the process dies first.
func (d *Disk) change(verb, path string, do func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	settings, description := d.world.Settings(), verb+" "+path
	if d.crash != settings.Crash {
		d.crash, d.counted = settings.Crash, 0
	}
	if d.crash.Nth > 0 && (d.counted > 0 || strings.Contains(description, d.crash.From)) {
		if d.counted++; d.counted == d.crash.Nth {
			fmt.Fprintln(os.Stderr, "inject: crashing before", description)
			d.die(d.crash.PowerOff)
		}
	}
	if settings.FullDisk && (verb == "write" || verb == "create") {
		return &os.PathError{Op: verb, Path: path, Err: syscall.ENOSPC}
	}
	return do()
}

// die does not return. The caller holds mu.
func (d *Disk) die(powerOff bool) {
	if powerOff {
		var lost int64
		// What cannot be undone has been removed since.
		for f := range d.files {
			lost += f.written - f.synced
			_ = f.handle.Truncate(f.synced)
		}
		for _, name := range slices.Backward(d.names) {
			_ = name.undo()
		}
		fmt.Fprintf(os.Stderr, "inject: power off, losing %d bytes and %d names\n", lost, len(d.names))
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {}
}

func (d *Disk) addName(verb, path string, do, undo func() error) error {
	return d.change(verb, path, func() error {
		err := do()
		if err == nil {
			d.names = append(d.names, newName{filepath.Dir(path), undo})
		}
		return err
	})
}

func (d *Disk) settle(folder string) {
	d.names = slices.DeleteFunc(d.names, func(n newName) bool { return n.folder == folder })
}

func removal(path string) func() error { return func() error { return os.RemoveAll(path) } }

// Create implements vfs.FS.
func (d *Disk) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f := &file{disk: d, path: path}
	err := d.addName("create", path, func() (err error) {
		if f.File, err = d.FS.Create(path, category); err != nil {
			return err
		}
		if f.handle, err = os.OpenFile(path, os.O_WRONLY, 0); err == nil {
			d.files[f] = struct{}{}
		}
		return err
	}, removal(path))
	if err != nil {
		return nil, err
	}
	return f, nil
}

// ReuseForWrite implements vfs.FS. It starts afresh, so that every file is only ever appended to.
func (d *Disk) ReuseForWrite(old, path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := d.Remove(old); err != nil {
		return nil, err
	}
	return d.Create(path, category)
}

// Link implements vfs.FS.
func (d *Disk) Link(old, path string) error {
	return d.addName("link", path, func() error { return d.FS.Link(old, path) }, removal(path))
}

// Rename implements vfs.FS.
func (d *Disk) Rename(old, path string) error {
	return d.addName("rename", path, func() error { return d.FS.Rename(old, path) }, func() error { return os.Rename(path, old) })
}

// MkdirAll implements vfs.FS.
func (d *Disk) MkdirAll(path string, perm os.FileMode) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	return d.addName("mkdir", path, func() error { return d.FS.MkdirAll(path, perm) }, removal(path))
}

// Remove implements vfs.FS.
func (d *Disk) Remove(path string) error { return d.remove(path, d.FS.Remove) }

// RemoveAll implements vfs.FS.
func (d *Disk) RemoveAll(path string) error { return d.remove(path, d.FS.RemoveAll) }

func (d *Disk) remove(path string, remove func(string) error) error {
	return d.change("remove", path, func() error {
		d.settle(filepath.Dir(path))
		d.settle(path)
		return remove(path)
	})
}

// OpenDir implements vfs.FS.
func (d *Disk) OpenDir(path string) (vfs.File, error) {
	f, err := d.FS.OpenDir(path)
	if err != nil {
		return nil, err
	}
	return folder{f, d, filepath.Clean(path)}, nil
}

// GetDiskUsage implements vfs.FS.
func (d *Disk) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	usage, err := d.FS.GetDiskUsage(path)
	if s := d.world.Settings(); s.LowDisk || s.FullDisk {
		usage.AvailBytes = 4096
	}
	return usage, err
}

type folder struct {
	vfs.File
	disk *Disk
	path string
}

func (f folder) Sync() error {
	return f.disk.change("sync", f.path, func() error {
		f.disk.settle(f.path)
		return nil
	})
}

// file is a file being written. Its syncs are only noted: the machine itself keeps its power.
type file struct {
	vfs.File
	disk *Disk
	path string
	// handle reaches the file after it has been closed or renamed.
	handle          *os.File
	written, synced int64
}

func (f *file) Write(p []byte) (n int, err error) {
	err = f.disk.change("write", f.path, func() error {
		n, err = f.File.Write(p)
		f.written += int64(n)
		return err
	})
	return n, err
}

func (f *file) Sync() error {
	for f.disk.world.Settings().HoldSyncs {
		time.Sleep(pollEvery)
	}
	return f.disk.change("sync", f.path, func() error {
		f.synced = f.written
		return nil
	})
}

func (f *file) SyncData() error { return f.Sync() }

// SyncTo promises nothing unless it reports a full sync.
func (*file) SyncTo(int64) (fullSync bool, err error) { return false, nil }

func (*file) Preallocate(_, _ int64) error { return nil }

func (f *file) Close() error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.synced == f.written {
		delete(f.disk.files, f)
		f.handle.Close()
	}
	return f.File.Close()
}
