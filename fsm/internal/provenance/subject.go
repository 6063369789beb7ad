package provenance

import (
	"slices"
	"strings"

	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/taint"
)

// subject is what the index keeps about one subject. Nearly all of it is the first position at
// which something held, or never. What held once holds for good, so the same state answers for
// every prefix of the log: a thing holds in a prefix if its position is below the prefix's size.
type subject struct {
	id    subjectID
	dirty bool

	recorded  uint64 // its first record of any kind
	recurred  uint64 // its second
	known     uint64
	ambiguous uint64
	parented  uint64 // the first record that gives it a parent
	childed   uint64 // the first record that names it as a parent
	// identity is a hash of the caller and digest of its first authorization, or zero.
	identity [16]byte

	// labels are sorted by name. They are the limit.EffectiveLabels that came first.
	labels []label
	// overflow is when it, or an ancestor, first had a label with no room. It cannot be declassified,
	// since it stands for labels that nobody was shown.
	overflow uint64

	gap gap
}

type label struct {
	name     string
	since    uint64 // effective
	declared uint64 // by an authorized or a derived record, so carried on the wire
	signed   uint64 // by an authorized record
}

func newSubject(id subjectID) *subject {
	return &subject{id: id, recorded: never, recurred: never, known: never, ambiguous: never,
		parented: never, childed: never, overflow: never, gap: gap{since: never}}
}

// lower moves one of the subject's positions back to position, and reports whether that changed it.
func (s *subject) lower(field *uint64, position uint64) bool {
	if *field <= position {
		return false
	}
	*field, s.dirty = position, true
	return true
}

func (s *subject) search(name string) (int, bool) {
	return slices.BinarySearchFunc(s.labels, name, func(l label, name string) int { return strings.Compare(l.name, name) })
}

// label returns the subject's entry for a label, or nil.
func (s *subject) label(name string) *label {
	if i, ok := s.search(name); ok {
		return &s.labels[i]
	}
	return nil
}

// has reports whether a label is effective in the prefix of this size.
func (s *subject) has(name string, size uint64) bool {
	l := s.label(name)
	return l != nil && l.since < size
}

// give makes a label effective from position on, and reports whether that is news.
func (s *subject) give(name string, position uint64) bool {
	i, ok := s.search(name)
	if ok {
		return s.lower(&s.labels[i].since, position)
	}
	if len(s.labels) >= limit.EffectiveLabels {
		// The label that goes is the last by position and then by name. So the same ones stay, however
		// far a node's spreading had come when a later record declared its labels.
		last := 0
		for j := range s.labels {
			if s.labels[j].since >= s.labels[last].since {
				last = j
			}
		}
		since := s.labels[last].since
		if position > since || position == since && i > last {
			return s.lower(&s.overflow, position)
		}
		s.lower(&s.overflow, since)
		s.labels = slices.Delete(s.labels, last, last+1)
		i, _ = s.search(name)
	}
	s.labels, s.dirty = slices.Insert(s.labels, i, label{name, position, never, never}), true
	return true
}

// effective returns the sorted labels in the prefix of this size.
func (s *subject) effective(size uint64) (names []string) {
	for _, l := range s.labels {
		if l.since < size {
			names = append(names, l.name)
		}
	}
	if s.overflow < size {
		if i, ok := slices.BinarySearch(names, taint.Overflow); !ok {
			names = slices.Insert(names, i, taint.Overflow)
		}
	}
	return names
}

// taint answers for the prefix of this size, given whether an ancestor was unknown in it.
func (s *subject) taint(size uint64, gap bool) Taint {
	return Taint{Labels: s.effective(size), Incomplete: gap || s.known >= size, Ambiguous: s.ambiguous < size}
}

func (s *subject) encode(dst []byte) []byte {
	dst = appendNumbers(dst, s.recorded, s.recurred, s.known, s.ambiguous, s.parented, s.childed, s.overflow, s.gap.since)
	dst = append(dst, s.identity[:]...)
	if s.gap.since != never {
		dst = s.gap.encode(dst)
	}
	for _, l := range s.labels {
		dst = appendNumbers(appendString(dst, l.name), l.since, l.declared, l.signed)
	}
	return dst
}

// decodeSubject takes no state for that of a subject which the log has never named.
func decodeSubject(id subjectID, state []byte) (*subject, error) {
	s := newSubject(id)
	d := decoder{data: state}
	if !d.more() {
		return s, nil
	}
	d.numbers(&s.recorded, &s.recurred, &s.known, &s.ambiguous, &s.parented, &s.childed, &s.overflow, &s.gap.since)
	s.identity = d.id()
	if s.gap.since != never {
		s.gap.decode(&d)
	}
	for d.more() {
		s.labels = append(s.labels, label{d.string(), d.number(), d.number(), d.number()})
	}
	return s, d.err("a subject's state")
}

// derivation is what a record says of its subject's parents.
type derivation struct {
	parents    []subjectID // distinct, in the record's order
	declassify []string
}

// removes reports whether the record at position keeps a parent's label from its subject. Nobody
// waives what they could not have seen.
func (v derivation) removes(l label, position uint64) bool {
	return l.since < position && slices.Contains(v.declassify, l.name)
}

func (v derivation) encode() []byte {
	dst := appendNumbers(nil, uint64(len(v.parents)))
	for _, id := range v.parents {
		dst = append(dst, id[:]...)
	}
	for _, name := range v.declassify {
		dst = appendString(dst, name)
	}
	return dst
}

// derivation returns the first of a subject's records in [from, to) that has parents.
func (c *cursor) derivation(id subjectID, from, to uint64) (position uint64, v derivation, ok bool) {
	position, value, ok := c.first(seriesOf(prefixParents, id), from, to)
	if !ok {
		return 0, v, false
	}
	d := decoder{data: value}
	for n := d.number(); n > 0 && !d.short; n-- {
		v.parents = append(v.parents, d.id())
	}
	for d.more() {
		v.declassify = append(v.declassify, d.string())
	}
	c.fail(d.err("a list of parents"))
	return position, v, true
}

// child returns the subject of the first record in [from, to) that names id as a parent.
func (c *cursor) child(id subjectID, from, to uint64) (position uint64, child subjectID, ok bool) {
	position, value, ok := c.first(seriesOf(prefixChildren, id), from, to)
	copy(child[:], value)
	return position, child, ok
}
