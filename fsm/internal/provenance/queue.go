package provenance

import (
	"fmt"

	"github.com/replay-ledger/ledgerd/fsm/internal/store"
)

// queue names one of the stored queues. Work is taken from the first that has any, so a record's
// effects are complete before the next record's begin.
type queue byte

const (
	visits  queue = iota // subjects whose children have yet to hear of a change
	doubts               // subjects whose gap may rest on nothing but a cycle
	records              // records that have yet to inherit from their parents
	queues
)

// task is an item of a queue.
type task struct {
	subject subjectID
	// position is the record's in records, and in visits where to go on among the children.
	position uint64
	news     news // in visits
	// In records: how many parents have been gathered from, and how many of those were incomplete.
	parentsDone, incompleteParents uint64
}

// news is what a visit tells children.
type news uint64

const (
	newLabels news = iota
	nowIncomplete
	nowComplete
)

// progress is how far changes have spread.
type progress struct {
	// position is the record that visits and doubts belong to.
	position uint64
	// A queue's tasks have the sequence numbers [head, tail). Each is read by its key, so that
	// nothing ever scans the tombstones of those that are done.
	head, tail [queues]uint64
}

func (p *progress) encode() []byte {
	return appendNumbers(appendNumbers(appendNumbers(nil, p.position), p.head[:]...), p.tail[:]...)
}

func (c *cursor) progress() (p progress) {
	d := decoder{data: c.get([]byte{prefixProgress})}
	if d.more() {
		p.position = d.number()
		for _, numbers := range [][]uint64{p.head[:], p.tail[:]} {
			for q := range numbers {
				numbers[q] = d.number()
			}
		}
		c.fail(d.err("the label queue's position"))
	}
	return p
}

// next returns the queue to take work from.
func (p *progress) next() (q queue, ok bool) {
	for q := range queues {
		if p.head[q] < p.tail[q] {
			return q, true
		}
	}
	return 0, false
}

func (p *progress) idle() bool { return p.head == p.tail }

func (q queue) key(sequence uint64) []byte { return series{prefixQueue, byte(q)}.key(sequence) }

func (t task) encode() []byte {
	return appendNumbers(t.subject[:], t.position, uint64(t.news), t.parentsDone, t.incompleteParents)
}

func (x *index) push(q queue, t task) {
	x.set(q.key(x.progress.tail[q]), t.encode())
	x.progress.tail[q]++
}

func (x *index) peek(q queue) task {
	value, err := store.Get(x.batch(), q.key(x.progress.head[q]))
	x.fail(err)
	d := decoder{data: value}
	t := task{d.id(), d.number(), news(d.number()), d.number(), d.number()}
	if d.short {
		x.fail(fmt.Errorf("%w: task %d of label queue %d is missing", errDamaged, x.progress.head[q], q))
	}
	return t
}

// postpone replaces the first task of q with what is left of it.
func (x *index) postpone(q queue, rest task) { x.set(q.key(x.progress.head[q]), rest.encode()) }

func (x *index) pop(q queue) {
	x.fail(x.batch().Delete(q.key(x.progress.head[q]), nil))
	x.progress.head[q]++
}

// unspread returns the first position whose effects are not complete, or never.
func (x *index) unspread() uint64 {
	switch q, ok := x.progress.next(); {
	case !ok:
		return never
	case q == records:
		return x.peek(records).position
	default:
		return x.progress.position
	}
}
