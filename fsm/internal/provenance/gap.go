package provenance

// gap tracks whether a subject has an unknown ancestor. Unlike a label this can end, when the
// ancestor is recorded, and begin again.
//
// Counting incomplete parents is exact until there is a cycle, whose members would keep one another
// incomplete for ever. So when a subject loses one reason to be incomplete and keeps another, it is
// put in doubt, and a search must find an ancestor that is really unknown.
type gap struct {
	open  bool
	since uint64 // the position of the last change to open; prefixGaps has them all
	// parents counts the edges from parents that are unknown or have an open gap.
	parents uint64
	// hint is an ancestor that was unknown when a search last came by, or zero. Edges are never
	// removed, so it stays an ancestor, and a search may jump to it.
	hint subjectID
	// via is the record that led to hint. The next search starts there, so parents that arrive one
	// by one are not each passed over again.
	via uint64
}

func (g *gap) encode(dst []byte) []byte {
	return append(appendNumbers(append(dst, boolByte(g.open)), g.parents, g.via), g.hint[:]...)
}

func (g *gap) decode(d *decoder) {
	g.open = isSet(d.bytes(1))
	d.numbers(&g.parents, &g.via)
	g.hint = d.id()
}

func boolByte(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func isSet(value []byte) bool { return len(value) == 1 && value[0] == 1 }

// gapAt reports whether s has an unknown ancestor in the prefix of this size, which must have spread.
func (c *cursor) gapAt(s *subject, size uint64) bool {
	if s.gap.since < size || s.gap.since == never {
		return s.gap.open
	}
	_, value, _ := c.last(seriesOf(prefixGaps, s.id), 0, size)
	return isSet(value)
}

// incomplete reports what children have been told of s, when the record at position begins to spread.
func (s *subject) incomplete(position uint64) bool { return s.known >= position || s.gap.open }

func (x *index) setGap(s *subject, open bool) {
	s.gap.open, s.gap.since, s.dirty = open, x.progress.position, true
	x.set(seriesOf(prefixGaps, s.id).key(s.gap.since), []byte{boolByte(open)})
}

// addIncompleteParents counts n more edges into s, and draws the consequences. If the record that
// is spreading made s known, n is its first count and may be zero.
func (x *index) addIncompleteParents(s *subject, n uint64) {
	position := x.progress.position
	wasIncomplete := s.incomplete(position)
	if n > 0 {
		s.gap.parents, s.dirty = s.gap.parents+n, true
		if !s.gap.open {
			x.setGap(s, true)
		}
	}
	switch {
	case !wasIncomplete && n > 0:
		x.tell(s, nowIncomplete)
	case s.known == position && n == 0:
		x.tell(s, nowComplete)
	case s.known == position && s.childed <= position:
		// Its parents may be incomplete only because it was unknown itself.
		x.push(doubts, task{subject: s.id})
	}
}

func (x *index) dropIncompleteParent(s *subject) {
	s.gap.parents, s.dirty = s.gap.parents-1, true
	switch {
	case !s.gap.open:
	case s.gap.parents == 0:
		x.closeGap(s)
	default:
		x.push(doubts, task{subject: s.id})
	}
}

func (x *index) closeGap(s *subject) {
	x.setGap(s, false)
	x.tell(s, nowComplete)
}

// search is a depth-first search for an unknown ancestor, which can stop after any step. It is kept
// in memory only: after a restart the doubt is still in its queue, and the search starts again.
type search struct {
	path    []frame
	visited map[subjectID]bool
	found   *subjectID
	// cleared are those that an earlier search, for the same record, showed to have no unknown ancestor.
	cleared map[subjectID]bool
}

// frame is a subject on the path. Its records are read from gap.via to the last, then from the
// first to gap.via.
type frame struct {
	id      subjectID
	todo    []subjectID // its hint, and then the parents of one record after another
	record  uint64      // the record that todo came from, or never for the hint
	from    uint64
	wrapped bool
	// unseen counts the incomplete parents not met yet. At zero, the other records need not be read.
	unseen uint64
}

// resolve works on the doubt about s for at most steps, and returns how many it took.
func (x *index) resolve(s *subject, steps int) (taken int) {
	h := &x.search
	if len(h.path) == 0 && s.gap.open && !h.cleared[s.id] {
		h.visited = map[subjectID]bool{}
		h.enter(s)
	}
	x.read(func(c *cursor) {
		for ; len(h.path) > 0 && taken < steps; taken++ {
			x.searchStep(c)
		}
	})
	if len(h.path) > 0 {
		return taken
	}
	if h.found == nil && s.gap.open {
		x.closeGap(s)
		if h.cleared == nil {
			h.cleared, h.visited = h.visited, nil
		}
		for id := range h.visited {
			h.cleared[id] = true
		}
	}
	h.found, h.visited = nil, nil
	x.pop(doubts)
	return taken
}

func (h *search) enter(s *subject) {
	h.visited[s.id] = true
	f := frame{id: s.id, record: never, from: s.gap.via, unseen: s.gap.parents}
	if s.gap.hint != (subjectID{}) {
		f.todo = []subjectID{s.gap.hint}
	}
	h.path = append(h.path, f)
}

func (x *index) searchStep(c *cursor) {
	h := &x.search
	f := &h.path[len(h.path)-1]
	s := x.subject(f.id)
	switch {
	case h.found != nil:
		s.pointAt(*h.found, f.record)
		h.path = h.path[:len(h.path)-1]
	case len(f.todo) > 0:
		ancestor := x.subject(f.todo[0])
		f.todo = f.todo[1:]
		if ancestor.known > x.progress.position {
			h.found = &ancestor.id
			return
		}
		if ancestor.gap.open && f.record != never {
			f.unseen--
		}
		if ancestor.gap.open && !h.visited[ancestor.id] && !h.cleared[ancestor.id] {
			h.enter(ancestor)
		}
	case f.unseen == 0 || !f.readRecord(c, s.gap.via, x.progress.position):
		h.path = h.path[:len(h.path)-1]
	}
}

func (s *subject) pointAt(hint subjectID, via uint64) {
	if s.gap.hint != hint {
		s.gap.hint, s.dirty = hint, true
		if via != never {
			s.gap.via = via
		}
	}
}

// readRecord fills todo from the next record, and reports whether there was one.
func (f *frame) readRecord(c *cursor, via, position uint64) bool {
	end := position + 1
	if f.wrapped {
		end = via
	}
	record, v, ok := c.derivation(f.id, f.from, end)
	if ok {
		f.todo, f.record, f.from = v.parents, record, record+1
		return true
	}
	if f.wrapped {
		return false
	}
	f.wrapped, f.from = true, 0
	return f.readRecord(c, via, position)
}
