package provenance

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// Stamps may step back, so the time index is two series, in each of which positions rise with
// stamps. firstAt has the stamps that are above all before them, and lastAt those that are at or
// below all after them.
var (
	firstAt = series{prefixFirstAt}
	lastAt  = series{prefixLastAt}
)

// stamp is microseconds since 1970 with the sign bit flipped, so that it sorts as a key does.
type stamp = uint64

func stampOf(micros int64) stamp { return uint64(micros) ^ 1<<63 }

// stamps writes the time index.
type stamps struct {
	latest, highest stamp // of the committed records
	runs            []run // of those appended since
}

// run is a range of positions, both ends included, with one stamp.
type run struct {
	stamp       stamp
	first, last uint64
}

func (s *stamps) append(at stamp, position uint64) {
	if n := len(s.runs); n > 0 && s.runs[n-1].stamp == at {
		s.runs[n-1].last = position
		return
	}
	s.runs = append(s.runs, run{at, position, position})
}

func (s *stamps) flush(b *pebble.Batch) (err error) {
	for _, r := range s.runs {
		if r.stamp > s.highest {
			err = errors.Join(err, b.Set(firstAt.key(r.stamp), appendNumbers(nil, r.first), nil))
		}
		if r.stamp < s.latest {
			err = errors.Join(err, b.DeleteRange(lastAt.key(r.stamp+1), lastAt.key(s.latest+1), nil))
		}
		err = errors.Join(err, b.Set(lastAt.key(r.stamp), appendNumbers(nil, r.last), nil))
		s.latest, s.highest = r.stamp, max(s.highest, r.stamp)
	}
	s.runs = s.runs[:0]
	return err
}

// sizeAt returns the size of the prefix through the last record stamped at or before t.
func (c *cursor) sizeAt(t *timestamppb.Timestamp) uint64 {
	_, value, ok := c.last(lastAt, 0, stampOf(t.AsTime().UnixMicro())+1)
	if !ok {
		return 0
	}
	return (&decoder{data: value}).number() + 1
}

// firstSince returns the first position stamped at or after t, or never.
func (c *cursor) firstSince(t *timestamppb.Timestamp) uint64 {
	roundedUp := t.AsTime().Add(999).UnixMicro()
	_, value, ok := c.first(firstAt, stampOf(roundedUp), never)
	if !ok {
		return never
	}
	return (&decoder{data: value}).number()
}
