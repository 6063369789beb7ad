// Package pebbledb holds what a node's two Pebble databases, the Raft log and the state, share: one
// format, and a stop on damage or on a failed write.
package pebbledb

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const retryPause = 20 * time.Millisecond

// Options says how to open a database.
type Options struct {
	// FS is the file system, or nil for the real one.
	FS vfs.FS
	// Create makes a new database. Without it, one must exist.
	Create   bool
	ReadOnly bool
	// Fail is told of damage, and of a write that cannot be trusted. It is called from Pebble's
	// goroutines, and the database must not be used afterwards.
	Fail func(error)
}

// Pebble returns Pebble's options, for the caller to tune.
func (o Options) Pebble() *pebble.Options {
	return &pebble.Options{
		FS:                 bufferedTables{cmp.Or(o.FS, vfs.Default)},
		ErrorIfNotExists:   !o.Create,
		ErrorIfExists:      o.Create,
		ReadOnly:           o.ReadOnly,
		FormatMajorVersion: pebble.FormatTableFormatV6,
		Logger:             logger{o.Fail},
		EventListener: &pebble.EventListener{
			BackgroundError: o.backgroundError,
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				o.Fail(fmt.Errorf("%s is damaged: %w", info.Path, info.Details))
			},
		},
	}
}

// backgroundError stops the node, since Pebble would try a failed flush again for ever, and whoever
// waits for it would hang. A lack of file descriptors passes when callers hang up, so that is left to
// Pebble, which has no pause of its own between tries.
func (o Options) backgroundError(err error) {
	if !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.ENFILE) {
		o.Fail(err)
		return
	}
	slog.Error("database", "error", err)
	time.Sleep(retryPause)
}

// Staggered returns from three quarters to all of a size, at random. Nodes write the same bytes, so
// with the same sizes they would all flush at once, and no majority would be free of it.
func Staggered(bytes uint64) uint64 { return bytes - rand.Uint64N(bytes/4+1) }

type logger struct{ fail func(error) }

func (logger) Infof(format string, args ...any) { slog.Debug(fmt.Sprintf(format, args...)) }

func (logger) Errorf(format string, args ...any) {
	slog.Error("database", "error", fmt.Sprintf(format, args...))
}

// Fatalf must not return: Pebble would carry on as if the write had succeeded.
func (l logger) Fatalf(format string, args ...any) {
	l.fail(fmt.Errorf(format, args...))
	select {}
}
