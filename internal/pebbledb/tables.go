package pebbledb

import (
	"bufio"
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// tableWriteBytes is how much of a table goes to the kernel at once. Pebble would write each block
// by itself, and the system calls would cost more than making the blocks.
const tableWriteBytes = 256 << 10

// bufferedTables buffers the writes to table files, which nobody reads before they are synced.
type bufferedTables struct{ vfs.FS }

func (fs bufferedTables) Unwrap() vfs.FS { return fs.FS }

func (fs bufferedTables) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	if err != nil || !strings.HasSuffix(name, ".sst") {
		return file, err
	}
	return &table{file, bufio.NewWriterSize(file, tableWriteBytes)}, nil
}

// A failed write sticks in the buffer, so every later sync fails too.
type table struct {
	vfs.File
	buffer *bufio.Writer
}

func (t *table) Write(p []byte) (int, error) { return t.buffer.Write(p) }
func (t *table) Sync() error                 { return errors.Join(t.buffer.Flush(), t.File.Sync()) }
func (t *table) SyncData() error             { return errors.Join(t.buffer.Flush(), t.File.SyncData()) }
func (t *table) Close() error                { return errors.Join(t.buffer.Flush(), t.File.Close()) }

func (t *table) SyncTo(length int64) (fullSync bool, err error) {
	if err := t.buffer.Flush(); err != nil {
		return false, err
	}
	return t.File.SyncTo(length)
}
