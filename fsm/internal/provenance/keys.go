package provenance

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/fsm/internal/store"
)

// The first byte of each key. Numbers in keys are eight bytes, big-endian. All but the first three
// can be rebuilt from the lines.
const (
	prefixLines  = store.PrefixLines  // position → a block of lines that starts there
	prefixHashes = store.PrefixHashes // stored hash index → a block of tree hashes that starts there
	prefixHead   = store.PrefixIndex  // → version, size and stamps

	prefixProgress = 'o' // → how far changes have spread
	prefixParents  = 'p' // subject, position → the derivation that the record states
	prefixQueue    = 'q' // queue, sequence number → a task
	prefixRecords  = 'r' // subject, position → nothing; for each record but the subject's first
	prefixSubject  = 's' // subject → its state
	prefixLastAt   = 't' // stamp → the last position stamped at or before it
	prefixFirstAt  = 'u' // stamp → the first position stamped at or after it
	prefixChildren = 'v' // parent, position → the child
	prefixGaps     = 'w' // subject, position → whether an ancestor was unknown from then on
	prefixPolicies = 'x' // position → nothing; for each policy record
	prefixFiled    = 'y' // → the size of the log when lone subjects were last filed
)

// never is the position of something that has not happened. It is after every other.
const never = math.MaxUint64

// errDamaged is wrapped by errors about stored bytes that make no sense.
var errDamaged = errors.New("the record log is damaged")

// subjectID stands for a subject in keys, so that they have one size however long its name is.
type subjectID [16]byte

func idOf(s *ledgerv1.Subject) subjectID {
	return hashFields(s.GetMessageId(), s.GetTaskId(), s.GetArtifactId())
}

func hashFields(fields ...string) [16]byte {
	data := make([]byte, 0, 256)
	for _, field := range fields {
		data = appendString(data, field)
	}
	sum := sha256.Sum256(data)
	return [16]byte(sum[:])
}

// series is a run of keys that differ only in the number that ends them.
type series []byte

func seriesOf(prefix byte, id subjectID) series {
	return append(append(make(series, 0, 1+len(id)), prefix), id[:]...)
}

func (s series) key(n uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, len(s)+8), s...), n)
}
