package provenance

// prefix reads the log as it stood at one size.
type prefix struct {
	*cursor
	unfiled *unfiled
	size    uint64
	// spread says that the changes of all those records have spread.
	spread bool
}

func (l *Log) prefix(size uint64) prefix {
	// The head is read first: the cursor then sees at least what it promises.
	h := l.committed()
	return prefix{newCursor(l.db), h.unfiled, size, h.spread >= size}
}

func (p prefix) subject(id subjectID) *subject {
	state, current := p.unfiled.state(id)
	if !current {
		if stored := p.get(seriesOf(prefixSubject, id)); stored != nil {
			state = stored
		}
	}
	s, err := decodeSubject(id, state)
	p.fail(err)
	return s
}

// spreading reports whether a change may yet reach s.
func (p prefix) spreading(s *subject) bool { return !p.spread && s.parented < p.size }

func (p prefix) taint(s *subject) Taint { return s.taint(p.size, p.spreading(s) || p.gapAt(s, p.size)) }
