package provenance

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
)

var policies = series{prefixPolicies}

// index writes the label index. It holds changes in memory until flush, and reads through them.
// After an error it does nothing useful, and err and flush report it.
//
// A record has two effects. What it says of its own subject is noted at once. What follows for
// and from other subjects is spread in log order (spread.go): at once if that is quick and nothing
// waits before it, and otherwise from the stored queues.
type index struct {
	db     *pebble.DB
	failed error
	filter *filter

	unfiled   *unfiled
	fileAfter int // bytes of lines

	subjects map[subjectID]*subject // all that were read since the last flush
	stored   *cursor                // over db, for subjects
	writes   *pebble.Batch          // every change but those to subjects

	progress, flushed progress
	search            search
	appendSteps       int
	scratch           []byte
}

func openIndex(db *pebble.DB, c *cursor, size uint64) *index {
	x := &index{
		db: db, subjects: map[subjectID]*subject{}, stored: newCursor(db),
		progress: c.progress(), appendSteps: appendSteps, fileAfter: fileAfterBytes,
	}
	x.unfiled, x.flushed = c.loadUnfiled(x.stored, size), x.progress
	return x
}

func (x *index) fail(err error) {
	if x.failed == nil {
		x.failed = err
	}
}

func (x *index) subject(id subjectID) *subject {
	s, ok := x.subjects[id]
	if ok {
		return s
	}
	state, current := x.unfiled.state(id)
	if !current && x.filter.mayHold(id) {
		if x.stored == nil {
			x.stored = newCursor(x.db)
		}
		state = x.stored.get(seriesOf(prefixSubject, id))
		x.fail(x.stored.err)
	}
	s, err := decodeSubject(id, state)
	x.fail(err)
	x.subjects[id] = s
	return s
}

func (x *index) batch() *pebble.Batch {
	if x.writes == nil {
		x.writes = x.db.NewIndexedBatch()
	}
	return x.writes
}

func (x *index) set(key, value []byte) { x.fail(x.batch().Set(key, value, nil)) }

// read runs use with a cursor that sees all that was set before the call.
func (x *index) read(use func(*cursor)) {
	c := newCursor(x.batch())
	use(c)
	x.fail(c.close())
}

// add indexes a record, and returns its subject if it has one. For the commonest record, the first
// under its id with no parents, that writes nothing yet and is seldom a lookup.
func (x *index) add(r *ledgerv1.Record, lineBytes int) *subject {
	x.unfiled.lineBytes += lineBytes
	if r.Kind == audit.KindAdmin && r.Action == audit.ActionPolicy {
		x.set(policies.key(r.Position), nil)
	}
	if r.Subject == nil {
		return nil
	}
	s := x.subject(idOf(r.Subject))
	news := s.note(r)
	if s.recorded != r.Position {
		x.set(seriesOf(prefixRecords, s.id).key(r.Position), nil)
	}
	if r.Kind == audit.KindRefused {
		return s
	}
	v := x.link(s, r)
	if len(v.parents) > 0 || news && s.childed != never {
		x.announce(s, r.Position, v)
	}
	return s
}

// note takes in what r says of its own subject, and reports whether children need to hear of it.
func (s *subject) note(r *ledgerv1.Record) (news bool) {
	if !s.lower(&s.recorded, r.Position) {
		s.lower(&s.recurred, r.Position)
	}
	if r.Kind == audit.KindRefused {
		return false
	}
	statement, authorized := r.Kind != audit.KindFlagged, r.Kind == audit.KindAuthorized
	if statement {
		news = s.lower(&s.known, r.Position)
	}
	if authorized {
		switch identity := hashFields(r.Caller, r.Digest); s.identity {
		case identity:
		case [16]byte{}:
			s.identity, s.dirty = identity, true
		default:
			s.lower(&s.ambiguous, r.Position)
		}
	}
	for _, name := range r.Labels {
		news = s.give(name, r.Position) || news
		if l := s.label(name); l != nil && statement {
			s.lower(&l.declared, r.Position)
			if authorized {
				s.lower(&l.signed, r.Position)
			}
		}
	}
	return news
}

// link stores r's edges in both directions.
func (x *index) link(s *subject, r *ledgerv1.Record) derivation {
	if len(r.Parents) == 0 {
		return derivation{}
	}
	v := derivation{declassify: r.Declassify}
	v.parents, _ = distinct(r.Parents)
	for _, id := range v.parents {
		parent := x.subject(id)
		parent.lower(&parent.childed, r.Position)
		x.set(seriesOf(prefixChildren, parent.id).key(r.Position), s.id[:])
	}
	s.lower(&s.parented, r.Position)
	x.set(seriesOf(prefixParents, s.id).key(r.Position), v.encode())
	return v
}

// distinct returns the first of each subject in a list.
func distinct(list []*ledgerv1.Subject) (ids []subjectID, names []*ledgerv1.Subject) {
	seen := make(map[subjectID]bool, len(list))
	for _, name := range list {
		if id := idOf(name); !seen[id] {
			seen[id] = true
			ids, names = append(ids, id), append(names, name)
		}
	}
	return ids, names
}

// flush adds to b every change of a log of this size. Subjects and queues move together, so whichever
// batch is the last to survive a crash, no task is lost or done twice.
func (x *index) flush(b *pebble.Batch, size uint64) error {
	for id, s := range x.subjects {
		if s.dirty && !x.unfiled.take(s) {
			x.scratch = s.encode(x.scratch[:0])
			x.store(b, id, x.scratch)
		}
	}
	if x.unfiled.lineBytes >= x.fileAfter {
		for id, state := range x.unfiled.inOrder() {
			x.store(b, id, state)
		}
		x.fail(b.Set([]byte{prefixFiled}, appendNumbers(nil, size), nil))
		x.unfiled = x.unfiled.successor()
	}
	if x.progress != x.flushed {
		x.fail(b.Set([]byte{prefixProgress}, x.progress.encode(), nil))
		x.flushed = x.progress
	}
	if x.writes != nil {
		x.fail(b.Apply(x.writes, nil))
	}
	return errors.Join(x.failed, x.release())
}

func (x *index) store(b *pebble.Batch, id subjectID, state []byte) {
	x.filter.add(id)
	op := b.SetDeferred(1+len(id), len(state))
	op.Key[0] = prefixSubject
	copy(op.Key[1:], id[:])
	copy(op.Value, state)
	x.fail(op.Finish())
}

// release forgets what is held in memory.
func (x *index) release() (err error) {
	if x.stored != nil {
		err = x.stored.close()
	}
	if x.writes != nil {
		err = errors.Join(err, x.writes.Close())
	}
	// A map that one large entry has grown would make every small one pay to walk it.
	x.stored, x.writes, x.subjects = nil, nil, make(map[subjectID]*subject, len(x.subjects))
	return err
}
