package provenance

// Spreading takes one record at a time, in log order, and sees only the edges and labels of the log
// through that record. So whatever it gives a subject first held at that record's position.
//
// Work is counted in steps: roughly, one edge followed, or labelsPerStep labels passed along it.

// appendSteps is the work on the queues that an Append adds to its own. It finishes small changes
// before the answer, and lets a backlog shrink however fast records arrive.
const appendSteps = 16

const labelsPerStep = 16

// announce spreads the effects of the record at position, or queues them behind earlier ones.
func (x *index) announce(s *subject, position uint64, v derivation) {
	t, steps := task{subject: s.id, position: position}, x.appendSteps+2*len(v.parents)
	done := false
	if x.progress.idle() {
		steps, done = x.gather(&t, v, steps)
	}
	if !done {
		x.push(records, t)
	}
	x.work(steps)
}

// work takes about this many steps, or fewer if the queues run empty.
func (x *index) work(steps int) {
	for steps > 0 && x.failed == nil {
		q, ok := x.progress.next()
		if !ok {
			x.search = search{}
			return
		}
		switch t := x.peek(q); q {
		case visits:
			steps -= x.visit(t, steps)
		case doubts:
			steps -= x.resolve(x.subject(t.subject), steps)
		default:
			var v derivation
			x.read(func(c *cursor) { _, v, _ = c.derivation(t.subject, t.position, t.position+1) })
			var done bool
			if steps, done = x.gather(&t, v, steps); done {
				x.pop(records)
			} else {
				x.postpone(records, t)
			}
		}
		steps--
	}
}

// gather gives a record's subject what it inherits from its parents, and returns the steps that are
// left. When it is done, it queues the visits that follow; until then t says how far it has come.
func (x *index) gather(t *task, v derivation, steps int) (left int, done bool) {
	s, position := x.subject(t.subject), t.position
	x.progress.position, x.search = position, search{}
	passes := func(l label) bool { return l.since <= position && !v.removes(l, position) }
	for ; t.parentsDone < uint64(len(v.parents)); t.parentsDone++ {
		if steps <= 0 {
			return 0, false
		}
		parent := x.subject(v.parents[t.parentsDone])
		if parent.incomplete(position) {
			t.incompleteParents++
		}
		if parent != s {
			s.inherit(parent, position, passes)
		}
		steps -= parent.edgeSteps()
	}
	if s.gainedAt(position) {
		x.tell(s, newLabels)
	}
	x.addIncompleteParents(s, t.incompleteParents)
	return steps, true
}

func (s *subject) edgeSteps() int { return 1 + len(s.labels)/labelsPerStep }

// inherit gives s the parent's labels that pass, and reports whether any was news.
func (s *subject) inherit(parent *subject, position uint64, passes func(label) bool) (changed bool) {
	for _, l := range parent.labels {
		if passes(l) {
			changed = s.give(l.name, position) || changed
		}
	}
	return parent.overflow <= position && s.lower(&s.overflow, position) || changed
}

func (s *subject) gainedAt(position uint64) bool {
	for _, l := range s.labels {
		if l.since == position {
			return true
		}
	}
	return s.overflow == position
}

// tell queues a visit to the children of s, if it has any yet.
func (x *index) tell(s *subject, what news) {
	if s.childed <= x.progress.position {
		x.push(visits, task{subject: s.id, position: s.childed, news: what})
	}
}

// visit takes news to children for about this many steps, and returns how many it took.
func (x *index) visit(t task, steps int) (taken int) {
	parent, position := x.subject(t.subject), x.progress.position
	// No edge can have declassified these: each was recorded before the parent had them.
	isNew := func(l label) bool { return l.since == position }
	x.read(func(c *cursor) {
		for ; taken < steps; taken += parent.edgeSteps() {
			edge, id, ok := c.child(parent.id, t.position, position+1)
			if !ok {
				x.pop(visits)
				return
			}
			t.position = edge + 1
			switch child := x.subject(id); t.news {
			case newLabels:
				if child.inherit(parent, position, isNew) {
					x.tell(child, newLabels)
				}
			case nowIncomplete:
				x.addIncompleteParents(child, 1)
			case nowComplete:
				x.dropIncompleteParent(child)
			}
		}
		x.postpone(visits, t)
	})
	return taken
}
