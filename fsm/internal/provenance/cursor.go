package provenance

import (
	"bytes"
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"
)

// cursor reads series. A value that it returns is good until its next call. It remembers the first
// error, and finds nothing after it.
type cursor struct {
	iter *pebble.Iterator
	err  error
	// lower and upper bound the seek that would find the entry after the current one, or are empty.
	// Stepping there costs far less than seeking.
	lower, upper []byte
	// expanded is the compressed block of lines that was read last, which starts at expandedAt.
	expanded   []byte
	expandedAt uint64
}

func newCursor(r pebble.Reader) *cursor { return newCursorWith(r, nil) }

func newCursorWith(r pebble.Reader, o *pebble.IterOptions) *cursor {
	iter, err := r.NewIter(o)
	return &cursor{iter: iter, err: err}
}

// close returns the first error that the cursor met.
func (c *cursor) close() error {
	if c.iter != nil {
		c.fail(c.iter.Close())
	}
	return c.err
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// get returns the value of key, or nil.
func (c *cursor) get(key []byte) []byte {
	if c.err != nil {
		return nil
	}
	c.lower = nil
	c.iter.SetBounds(nil, nil)
	if !c.iter.SeekPrefixGE(key) {
		c.fail(c.iter.Error())
		return nil
	}
	value, err := c.iter.ValueAndErr()
	c.fail(err)
	return value
}

// first returns the lowest entry of s in [from, to).
func (c *cursor) first(s series, from, to uint64) (n uint64, value []byte, ok bool) {
	if c.err != nil || from >= to {
		return 0, nil, false
	}
	lower, upper := s.key(from), s.key(to)
	if bytes.Equal(lower, c.lower) && bytes.Equal(upper, c.upper) {
		n, value, ok = c.entry(c.iter.Next())
	} else {
		c.iter.SetBounds(lower, upper)
		n, value, ok = c.entry(c.iter.First())
	}
	if ok {
		c.lower, c.upper = binary.BigEndian.AppendUint64(lower[:len(s)], n+1), upper
	}
	return n, value, ok
}

// last returns the highest entry of s in [from, to).
func (c *cursor) last(s series, from, to uint64) (n uint64, value []byte, ok bool) {
	if c.err != nil || from >= to {
		return 0, nil, false
	}
	c.iter.SetBounds(s.key(from), s.key(to))
	return c.entry(c.iter.Last())
}

func (c *cursor) entry(found bool) (n uint64, value []byte, ok bool) {
	c.lower = nil
	if !found {
		c.fail(c.iter.Error())
		return 0, nil, false
	}
	key := c.iter.Key()
	value, err := c.iter.ValueAndErr()
	c.fail(err)
	return binary.BigEndian.Uint64(key[len(key)-8:]), value, err == nil
}
