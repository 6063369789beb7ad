package fsm

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

// The layout of a command:
//
//	command:  kind(1) revision(8) size(4) body
//	spend:    slot(4) key(16) tag(8) issuedAtMicros(8) validUntilMicros(8)
const (
	commandHeaderBytes = 13
	spendBytes         = 44
)

type kind byte

const (
	kindConsume   kind = 1 + iota // spend
	kindAuthorize                 // spend, record
	kindRefuse                    // slot(4), record
	kindAppend                    // attempt key(16), record
	kindChange                    // attempt key(16), Change as JSON
	kindTick                      // leaps waited out(8)
)

// Batch is a run of encoded commands. Each yields one Result. Every command may be applied again,
// when its first result was lost, and then has no second effect beyond a second refused record.
//
// A command names the revision under which its request was checked. Under any other it is Stale.
type Batch struct {
	Data  []byte
	Count int
}

// Expect makes room for a batch of n commands like those that it has, up to a mebibyte.
func (b *Batch) Expect(n int) {
	if n > b.Count && b.Count > 0 {
		b.Data = slices.Grow(b.Data, min(len(b.Data)/b.Count*(n-b.Count)*17/16, 1<<20))
	}
}

// Concat joins batches.
func Concat(batches []Batch) (all Batch) {
	if len(batches) == 1 {
		return batches[0]
	}
	parts := make([][]byte, len(batches))
	for i, b := range batches {
		parts[i], all.Count = b.Data, all.Count+b.Count
	}
	all.Data = bytes.Join(parts, nil)
	return all
}

// Split cuts a batch into parts of at most maxBytes, or of one command.
func (b *Batch) Split(maxBytes int) iter.Seq[Batch] {
	return func(yield func(Batch) bool) {
		for data := b.Data; len(data) > 0; {
			var part Batch
			for len(part.Data) < len(data) {
				_, rest, _ := nextCommand(data[len(part.Data):])
				end := len(data) - len(rest)
				if end > maxBytes && part.Count > 0 {
					break
				}
				part = Batch{data[:end], part.Count + 1}
			}
			if data = data[len(part.Data):]; !yield(part) {
				return
			}
		}
	}
}

// Spend is one use of a key.
type Spend struct {
	// Slot is the receiver's, from Admin.Receiver.
	Slot uint32
	Key  Key
	// Tag identifies the attempt, so that its retry wins again. Zero matches nothing.
	Tag uint64
	// IssuedAt may be zero for Consume.
	IssuedAt, ValidUntil time.Time
}

// Consume adds a command that spends a key and writes no record.
func (b *Batch) Consume(revision uint64, s Spend) {
	var body [spendBytes]byte
	b.add(kindConsume, revision, s.appendTo(body[:0]))
}

// Authorize adds a command that spends a key and writes r with it. If the key is refused, a
// refused record is made from r instead.
func (b *Batch) Authorize(revision uint64, s Spend, r *ledgerv1.Record) error {
	var body [spendBytes]byte
	return b.addRecord(kindAuthorize, revision, s.appendTo(body[:0]), r)
}

// Refuse adds a command that notes a well-signed envelope which did not pass verification.
func (b *Batch) Refuse(revision uint64, slot uint32, r *ledgerv1.Record) error {
	return b.addRecord(kindRefuse, revision, binary.BigEndian.AppendUint32(nil, slot), r)
}

// Append adds a command that writes a derived or flagged record, once for each attempt.
func (b *Batch) Append(revision uint64, attempt Key, r *ledgerv1.Record) error {
	return b.addRecord(kindAppend, revision, attempt[:], r)
}

// AnyRevision is the revision of a Change that rests on neither policy nor tokens.
const AnyRevision = 0

// Change adds an admin command.
func (b *Batch) Change(revision uint64, c Change) error {
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	attempt := RandomKey()
	b.add(kindChange, revision, append(attempt[:], text...))
	return nil
}

// Tick adds a step of compaction. waitedOut is the count of clock leaps that the leader has known
// of for a whole LeapWait.
func (b *Batch) Tick(waitedOut uint64) {
	b.add(kindTick, AnyRevision, binary.BigEndian.AppendUint64(nil, waitedOut))
}

func (b *Batch) add(k kind, revision uint64, body []byte) {
	b.Data = append(appendCommandHeader(b.Data, k, revision, len(body)), body...)
	b.Count++
}

func (b *Batch) addRecord(k kind, revision uint64, prefix []byte, r *ledgerv1.Record) error {
	data := append(appendCommandHeader(b.Data, k, revision, len(prefix)+proto.Size(r)), prefix...)
	data, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(data, r)
	if err != nil {
		return err
	}
	b.Data = data
	b.Count++
	return nil
}

func appendCommandHeader(data []byte, k kind, revision uint64, size int) []byte {
	data = binary.BigEndian.AppendUint64(append(data, byte(k)), revision)
	return binary.BigEndian.AppendUint32(data, uint32(size))
}

func (s Spend) appendTo(data []byte) []byte {
	data = append(binary.BigEndian.AppendUint32(data, s.Slot), s.Key[:]...)
	data = binary.BigEndian.AppendUint64(data, s.Tag)
	data = binary.BigEndian.AppendUint64(data, uint64(s.IssuedAt.UnixMicro()))
	return binary.BigEndian.AppendUint64(data, uint64(s.ValidUntil.UnixMicro()))
}

func parseSpend(body []byte) Spend {
	return Spend{
		Slot:       binary.BigEndian.Uint32(body),
		Key:        spendKey(body),
		Tag:        binary.BigEndian.Uint64(body[20:]),
		IssuedAt:   time.UnixMicro(int64(binary.BigEndian.Uint64(body[28:]))),
		ValidUntil: time.UnixMicro(int64(binary.BigEndian.Uint64(body[36:]))),
	}
}

func spendKey(body []byte) Key { return Key(body[4:]) }

var errShortEntry = errors.New("the entry ends inside a command")

// prefixBytes is the size of the fixed part of each kind's body.
var prefixBytes = [...]int{
	kindConsume: spendBytes, kindAuthorize: spendBytes, kindRefuse: 4, kindAppend: 16, kindChange: 16, kindTick: 8,
}

type command struct {
	kind     kind
	revision uint64
	// The body: its fixed part, and the record or Change that follows.
	prefix, rest []byte
}

func nextCommand(data []byte) (c command, rest []byte, err error) {
	if len(data) < commandHeaderBytes {
		return c, nil, errShortEntry
	}
	c.kind, c.revision = kind(data[0]), binary.BigEndian.Uint64(data[1:])
	if c.kind < kindConsume || c.kind > kindTick {
		return c, nil, fmt.Errorf("unknown command %d", c.kind)
	}
	size, prefix := int(binary.BigEndian.Uint32(data[9:])), prefixBytes[c.kind]
	data = data[commandHeaderBytes:]
	if size > len(data) || size < prefix {
		return c, nil, errShortEntry
	}
	c.prefix, c.rest = data[:prefix], data[prefix:size]
	return c, data[size:], nil
}

func (c command) record() (*ledgerv1.Record, error) {
	r := new(ledgerv1.Record)
	return r, proto.Unmarshal(c.rest, r)
}
