package provenance

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

// The search for dropped labels takes this many edges for one page, and lists about this many drops.
const (
	dropSearchEdges = 1 << 17
	dropsPerPage    = 1000
)

// PinProvenance resolves the page that req asks for.
func (l *Log) PinProvenance(req *ledgerv1.GetProvenanceRequest) (Page, error) {
	question := hashFields("provenance", fmt.Sprint(idOf(req.Subject)))
	return l.pin(req.Subject, question, req.AsOfPosition, req.AsOfTime, req.PageToken)
}

// Provenance returns the page that PinProvenance resolved. Each page repeats the taint, and goes on
// with both the records and the dropped labels.
func (l *Log) Provenance(ctx context.Context, req *ledgerv1.GetProvenanceRequest, page Page) (*ledgerv1.GetProvenanceResponse, error) {
	p := l.prefix(page.size)
	s := p.subject(idOf(req.Subject))
	t := p.taint(s)
	res := &ledgerv1.GetProvenanceResponse{Known: s.known < p.size, Labels: t.Labels, Incomplete: t.Incomplete,
		Ambiguous: t.Ambiguous, Detail: p.explain(s, req.Subject), LogSize: p.size}

	next := page.token
	next.position, next.edges = never, never
	most, size := pageSize(req.PageSize, defaultRecordPage, maxRecordPage), 0
	for position := range p.positions(s, page.position) {
		if len(res.Records) == most || size >= pageBytes {
			next.position = position
			break
		}
		r := p.record(position)
		res.Records, size = append(res.Records, r), size+proto.Size(r)
	}
	var unfinished *walk
	if page.edges != never && len(t.Labels) > 0 && s.parented < p.size && p.spread {
		res.DroppedLabels, unfinished = l.findDrops(ctx, p, s, page.token)
		if unfinished != nil && unfinished.cut {
			res.Incomplete, unfinished = true, nil
			res.Detail = strings.TrimSpace(fmt.Sprintf("%s The search for dropped labels stopped after %d ancestors.", res.Detail, maxWalkNodes))
		}
	}
	if err := p.close(); err != nil {
		return nil, err
	}
	if unfinished != nil {
		next.edges = unfinished.edges
		l.walks.put(unfinished)
	} else if p.spreading(s) && (page.edges > 0 || next.position != never) {
		next.edges = page.edges // the search is owed, and the next page tries again
	}
	if next.position != never || next.edges != never {
		res.NextPageToken = next.String()
	}
	return res, nil
}

// positions yields those of the subject's records that are at or after from.
func (p prefix) positions(s *subject, from uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if from <= s.recorded && s.recorded < p.size && !yield(s.recorded) {
			return
		}
		for later := seriesOf(prefixRecords, s.id); s.recurred < p.size; {
			position, _, ok := p.first(later, from, p.size)
			if !ok || !yield(position) {
				return
			}
			from = position + 1
		}
	}
}

// findDrops lists the hops that lost a label which s has, nearest first. It looks above an ancestor
// only if that has one of those labels too. It returns the walk if that is unfinished or was cut.
func (l *Log) findDrops(ctx context.Context, p prefix, s *subject, t token) (drops []*ledgerv1.DroppedLabel, unfinished *walk) {
	shared := func(l label) bool { return l.since < p.size && s.has(l.name, p.size) }
	g := newGraph(p)
	follow := func(id subjectID) bool { return slices.ContainsFunc(g.subject(id).labels, shared) }
	w := l.resume(ctx, p, t, new(walk), s.id, follow)
	size := 0
	for taken := 0; w.more(p); taken++ {
		if taken == dropSearchEdges || len(drops) >= dropsPerPage || size >= pageBytes/4 {
			return drops, w
		}
		p.fail(ctx.Err())
		e, _ := w.next(follow)
		dropped, _ := p.losses(g.subject(e.parent), g.subject(e.child), e.position, e.declassify)
		for _, name := range dropped {
			if s.has(name, p.size) {
				r, parent := g.source(e)
				drop := &ledgerv1.DroppedLabel{Label: name, Position: e.position, Agent: r.Agent, Subject: r.Subject, Parent: parent}
				drops, size = append(drops, drop), size+proto.Size(drop)
			}
		}
	}
	if w.cut {
		return drops, w
	}
	return drops, nil
}

// explain says in words why an answer is unknown, incomplete or ambiguous.
func (p prefix) explain(s *subject, name *ledgerv1.Subject) string {
	var sentences []string
	say := func(applies bool, format string, args ...any) {
		if applies {
			sentences = append(sentences, fmt.Sprintf(format, args...))
		}
	}
	unknown := s.known >= p.size
	say(unknown, "No authorized or derived record names this subject, so its labels are unknown, which is not the same as none.")
	say(unknown && s.known != never, "It was first recorded later, at position %d.", s.known)
	say(s.known == never && s.recorded < p.size, "It appears only in refusals or flags.")
	say(s.known == never && s.childed < p.size, "The record at position %d names it as a parent.", s.childed)
	say(s.known == never && name.MessageId != "", "A message is missing if its id is spelt otherwise, if it was refused, "+
		"if its receiver has the external profile or uses another ledger, if it had no envelope and nobody called Record, "+
		"or if it came after the backup that this ledger was restored from.")
	say(s.known == never && name.MessageId == "", "A task or an artifact is known only once an agent has called Record for it.")
	say(p.spreading(s), "Earlier changes are still spreading, so labels may be missing and dropped labels are not listed: ask again.")
	say(!p.spreading(s) && p.gapAt(s, p.size), "An ancestor has no authorized or derived record, so labels may be missing: the lineage of sources shows which.")
	say(s.ambiguous < p.size, "Since position %d, authorizations with different callers or digests share this id. Their labels are united, and each record shows whose it is.", s.ambiguous)
	say(s.overflow < p.size, "It or an ancestor has more labels than the ledger lists.")
	return strings.Join(sentences, " ")
}
