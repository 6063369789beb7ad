package provenance

// prefix reads the log as it stood at one size.
type prefix struct {
	*cursor
	size uint64
	// spread says that the changes of all those records have spread.
	spread bool
}

func (l *Log) prefix(size uint64) prefix {
	// The head is read first: the cursor then sees at least what it promises.
	spread := l.committed().spread >= size
	return prefix{newCursor(l.db), size, spread}
}

// spreading reports whether a change may yet reach s.
func (p prefix) spreading(s *subject) bool { return !p.spread && s.parented < p.size }

func (p prefix) taint(s *subject) Taint { return s.taint(p.size, p.spreading(s) || p.gapAt(s, p.size)) }
