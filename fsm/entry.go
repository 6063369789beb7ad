package fsm

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/replay-ledger/ledgerd/fsm/internal/store"

	"github.com/klauspost/compress/s2"
)

// Version is the newest cluster version that this build supports. The cluster version governs the
// format of Raft entries and of the stored state, and the rules by which commands are judged.
const Version = 1

// A Raft entry is a header and the commands that were packed into it:
//
//	version(1) flags(1) stampMicros(8) seed(16) command...
const entryHeaderBytes = 26

const (
	flagAgreed = 1 << iota
	// flagCompressed says that the commands are one S2 block.
	flagCompressed
)

// compressFromBytes is the size from which commands are compressed. Every node receives an entry
// once and writes it twice, and records in one entry have over half of their bytes in common.
const compressFromBytes = 8 << 10

// Stamp is what the leader adds to the commands of one entry.
type Stamp struct {
	// Time is ledger time. It may step back.
	Time time.Time
	// Agreed says that a majority of the voters' clocks stand behind Time.
	Agreed bool
	// Seed is random. The salts of the entry's records are derived from it.
	Seed [16]byte
}

var compressionBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Entry makes a Raft entry of the given cluster version.
func Entry(version uint32, stamp Stamp, batches ...Batch) []byte {
	var flags byte
	if stamp.Agreed {
		flags = flagAgreed
	}
	commands := Concat(batches).Data
	if len(commands) >= compressFromBytes {
		buffer := compressionBuffers.Get().(*[]byte)
		defer compressionBuffers.Put(buffer)
		*buffer = s2.Encode(*buffer, commands) //nolint:staticcheck // S2 is part of the entry's format
		commands, flags = *buffer, flags|flagCompressed
	}
	header := append(make([]byte, 0, entryHeaderBytes), byte(version), flags)
	header = binary.BigEndian.AppendUint64(header, uint64(stamp.Time.UnixMicro()))
	return slices.Concat(header, stamp.Seed[:], commands)
}

// entryParser keeps the space into which it expands entries.
type entryParser struct{ expanded []byte }

// parse returns commands that last until its next call.
func (p *entryParser) parse(entry []byte) (stamp Stamp, commands []byte, err error) {
	if len(entry) < entryHeaderBytes {
		return Stamp{}, nil, errShortEntry
	}
	version, flags, commands := entry[0], entry[1], entry[entryHeaderBytes:]
	if version > Version {
		return Stamp{}, nil, newerError("the entry", uint32(version))
	}
	if flags&flagCompressed != 0 {
		if p.expanded, err = s2.Decode(p.expanded, commands); err != nil {
			return Stamp{}, nil, err
		}
		commands = p.expanded
	}
	at := time.UnixMicro(int64(binary.BigEndian.Uint64(entry[2:])))
	return Stamp{Time: at, Agreed: flags&flagAgreed != 0, Seed: [16]byte(entry[10:])}, commands, nil
}

// ErrNewer marks data that a later release wrote.
var ErrNewer = store.ErrNewer

func newerError(what string, version uint32) error {
	return fmt.Errorf("%s has version %d and this build reads up to %d: %w", what, version, Version, ErrNewer)
}
