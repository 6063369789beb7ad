package provenance

import (
	"context"
	"slices"
	"sync"
)

// maxWalkNodes is where a walk is cut. A node costs about 60 bytes.
const maxWalkNodes = 1_000_000

// The cache holds this many walks, and about this many nodes in all.
const (
	cachedWalks = 64
	cachedNodes = 2 * maxWalkNodes
)

// walk is a breadth-first walk over a prefix of the log. Its order depends on nothing else, so a
// page token need only count edges: a node that lacks the walk in its cache repeats it that far.
type walk struct {
	token         // edges counts those taken
	impact bool   // towards children, not parents
	depth  uint32 // the most hops, or 0
	cut    bool

	seen  map[subjectID]struct{}
	queue []node // the first is the one whose edges are being taken
	// from is where to look for its next record, and ahead holds the edges left of the last one.
	from  uint64
	ahead []edge
}

type node struct {
	id    subjectID
	depth uint32
}

type edge struct {
	parent, child subjectID
	position      uint64
	// far is the end that the walk arrives at.
	far node
	// index is the parent's place among the record's distinct parents, in a walk towards parents.
	index      int
	declassify []string // likewise
}

// resume returns the walk from start that t describes, having taken t.edges edges. It leaves a
// subject only if follow, which may be nil, says so.
func (l *Log) resume(ctx context.Context, p prefix, t token, fresh *walk, start subjectID, follow func(subjectID) bool) *walk {
	w := l.walks.take(t)
	if w == nil {
		w = fresh
		w.token = token{question: t.question, size: t.size}
		w.seen, w.queue = map[subjectID]struct{}{start: {}}, []node{{id: start}}
	}
	for w.edges < t.edges && w.more(p) {
		w.next(follow)
		p.fail(ctx.Err())
	}
	return w
}

// more reports whether there is another edge.
func (w *walk) more(p prefix) bool {
	for len(w.ahead) == 0 && len(w.queue) > 0 && p.err == nil {
		near := w.queue[0]
		w.ahead = w.readEdges(p, near)
		if len(w.ahead) > 0 && w.depth > 0 && near.depth == w.depth {
			// All the rest are as deep.
			w.cut, w.ahead, w.queue = true, nil, nil
		} else if len(w.ahead) == 0 {
			w.queue, w.from = w.queue[1:], 0
		}
	}
	return len(w.ahead) > 0 && p.err == nil
}

func (w *walk) readEdges(p prefix, near node) (edges []edge) {
	if w.impact {
		position, child, ok := p.child(near.id, w.from, p.size)
		if !ok {
			return nil
		}
		w.from = position + 1
		return []edge{{parent: near.id, child: child, position: position, far: node{child, near.depth + 1}}}
	}
	position, v, _ := p.derivation(near.id, w.from, p.size)
	w.from = position + 1
	for i, parent := range v.parents {
		edges = append(edges, edge{parent, near.id, position, node{parent, near.depth + 1}, i, v.declassify})
	}
	return edges
}

// next takes the edge that more has found, and reports whether its far end is new to the walk.
func (w *walk) next(follow func(subjectID) bool) (e edge, arrived bool) {
	e, w.ahead = w.ahead[0], w.ahead[1:]
	w.edges++
	if _, ok := w.seen[e.far.id]; ok {
		return e, false
	}
	w.seen[e.far.id] = struct{}{}
	if follow == nil || follow(e.far.id) {
		w.queue = append(w.queue, e.far)
	}
	if len(w.seen) >= maxWalkNodes {
		w.cut, w.ahead, w.queue = true, nil, nil
	}
	return e, true
}

// walkCache keeps unfinished walks between pages, so that listing one whole takes linear time.
type walkCache struct {
	mu    sync.Mutex
	walks []*walk // the least recently used first
}

// take removes and returns the walk that is nearest to t without being past it, or nil.
func (c *walkCache) take(t token) *walk {
	c.mu.Lock()
	defer c.mu.Unlock()
	best := -1
	for i, w := range c.walks {
		if w.question == t.question && w.size == t.size && w.edges <= t.edges && (best < 0 || w.edges > c.walks[best].edges) {
			best = i
		}
	}
	if best < 0 {
		return nil
	}
	w := c.walks[best]
	c.walks = slices.Delete(c.walks, best, best+1)
	return w
}

func (c *walkCache) put(w *walk) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.walks = append(c.walks, w)
	nodes := 0
	for i, w := range slices.Backward(c.walks) {
		if nodes += len(w.seen); nodes > cachedNodes || len(c.walks)-i > cachedWalks {
			c.walks = slices.Delete(c.walks, 0, i+1)
			return
		}
	}
}
