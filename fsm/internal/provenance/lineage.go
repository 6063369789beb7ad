package provenance

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
)

// The directions of a lineage.
const (
	towardsSources = "sources"
	towardsImpact  = "impact"
)

// PinLineage resolves the page that req asks for.
func (l *Log) PinLineage(req *ledgerv1.GetLineageRequest) (Page, error) {
	if d := req.Direction; d != "" && d != towardsSources && d != towardsImpact {
		return Page{}, badQuery("direction is %.40q: it must be %q or %q", d, towardsSources, towardsImpact)
	}
	question := hashFields("lineage", fmt.Sprint(idOf(req.Subject), req.Direction == towardsImpact, req.Depth))
	name := req.Subject
	if req.Direction == towardsImpact {
		name = nil
	}
	return l.pin(name, question, req.AsOfPosition, req.AsOfTime, req.PageToken)
}

// Lineage returns the page that PinLineage resolved. Over all pages, each node and edge comes once,
// and no edge comes before its two nodes.
func (l *Log) Lineage(ctx context.Context, req *ledgerv1.GetLineageRequest, page Page) (*ledgerv1.GetLineageResponse, error) {
	p := l.prefix(page.size)
	g := newGraph(p)
	res := &ledgerv1.GetLineageResponse{LogSize: p.size}
	start := idOf(req.Subject)
	if req.PageToken == "" {
		res.Nodes = append(res.Nodes, g.node(req.Subject, node{id: start}))
	}
	w := l.resume(ctx, p, page.token, &walk{impact: req.Direction == towardsImpact, depth: req.Depth}, start, nil)
	g.names[start] = req.Subject
	most, size := pageSize(req.PageSize, defaultGraphPage, maxGraphPage), 0
	for max(len(res.Nodes), len(res.Edges)) < most && size < pageBytes && w.more(p) {
		e, arrived := w.next(nil)
		described, far := g.edge(e, w.impact)
		res.Edges, size = append(res.Edges, described), size+proto.Size(described)
		if arrived {
			n := g.node(far, e.far)
			res.Nodes, size = append(res.Nodes, n), size+proto.Size(n)
		}
	}
	more := w.more(p)
	res.Cut = w.cut
	if err := p.close(); err != nil {
		return nil, err
	}
	if more {
		res.NextPageToken = w.String()
		l.walks.put(w)
	}
	return res, nil
}

// graph puts names and labels to the ids that a walk meets.
type graph struct {
	prefix
	// last is the record of the last edge towards a parent, with each parent once.
	last *ledgerv1.Record
	// names are those met on this page, in a walk towards children.
	names map[subjectID]*ledgerv1.Subject
	// recent spares the second and third reads of a subject that its edges would cause.
	recent map[subjectID]*subject
}

const recentSubjects = 256

func newGraph(p prefix) *graph {
	return &graph{prefix: p, names: map[subjectID]*ledgerv1.Subject{}, recent: map[subjectID]*subject{}}
}

func (g *graph) subject(id subjectID) *subject {
	if g.recent[id] == nil {
		if len(g.recent) == recentSubjects {
			clear(g.recent)
		}
		g.recent[id] = g.prefix.subject(id)
	}
	return g.recent[id]
}

func (g *graph) node(name *ledgerv1.Subject, n node) *ledgerv1.LineageNode {
	s := g.subject(n.id)
	t := g.taint(s)
	return &ledgerv1.LineageNode{Subject: name, Depth: n.depth, Known: s.known < g.size,
		Labels: t.Labels, Incomplete: t.Incomplete, Ambiguous: t.Ambiguous}
}

// edge describes e, and names its far end.
func (g *graph) edge(e edge, impact bool) (described *ledgerv1.LineageEdge, far *ledgerv1.Subject) {
	parent := g.subject(e.parent)
	var r *ledgerv1.Record
	var parentName *ledgerv1.Subject
	if impact {
		r = g.recordAlone(e.position)
		if g.names[e.child] = r.Subject; g.names[e.parent] == nil {
			g.names[e.parent] = g.recordAlone(parent.recorded).Subject
		}
		parentName, far = g.names[e.parent], r.Subject
	} else {
		r, parentName = g.source(e)
		far = parentName
	}
	described = &ledgerv1.LineageEdge{Parent: parentName, Child: r.Subject, Position: e.position, Agent: r.Agent}
	described.Dropped, described.Declassified = g.losses(parent, g.subject(e.child), e.position, r.Declassify)
	return described, far
}

func (g *graph) recordAlone(position uint64) *ledgerv1.Record {
	return g.parse(position, audit.WithoutParents(g.line(position)))
}

// source returns the record that states e, an edge of a walk towards parents, and the parent's name.
func (g *graph) source(e edge) (*ledgerv1.Record, *ledgerv1.Subject) {
	if g.last == nil || g.last.Position != e.position {
		g.last = g.record(e.position)
		_, g.last.Parents = distinct(g.last.Parents)
	}
	if e.index >= len(g.last.Parents) {
		g.fail(fmt.Errorf("%w: the index gives record %d a parent that it does not have", errDamaged, e.position))
		return g.last, nil
	}
	return g.last, g.last.Parents[e.index]
}

// losses returns the labels that the record at position dropped and declassified between parent and child.
//
// The child carried a label if that record or an earlier one declares it, or if a signed message
// shows it. A later statement does not count, or a dropper could cover its tracks.
func (p prefix) losses(parent, child *subject, position uint64, declassify []string) (dropped, declassified []string) {
	v := derivation{declassify: declassify}
	for _, l := range parent.labels {
		carried := child.label(l.name)
		switch {
		case v.removes(l, position):
			declassified = append(declassified, l.name)
		case l.declared < p.size && carried != nil && carried.declared > position && carried.signed >= p.size:
			dropped = append(dropped, l.name)
		}
	}
	return dropped, declassified
}
