package lineagetest

import (
	"fmt"
	"slices"
	"strings"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

// Provenance returns what GetProvenance must answer over all its pages, less detail and log size.
func (m *Model) Provenance(s *ledgerv1.Subject) *ledgerv1.GetProvenanceResponse {
	res := &ledgerv1.GetProvenanceResponse{Known: m.Known(s), Records: m.recordsOf(s), Labels: m.Labels(s),
		Incomplete: m.Incomplete(s), Ambiguous: m.Ambiguous(s)}
	has := func(label string) bool { return slices.Contains(res.Labels, label) }
	_, hops, _ := m.walk(s, false, 0, func(ancestor *ledgerv1.Subject) bool { return slices.ContainsFunc(m.Labels(ancestor), has) })
	for _, h := range hops {
		r := m.records[h.i]
		dropped, _ := m.losses(h)
		for _, label := range dropped {
			if has(label) {
				res.DroppedLabels = append(res.DroppedLabels,
					&ledgerv1.DroppedLabel{Label: label, Position: r.Position, Agent: r.Agent, Subject: r.Subject, Parent: h.parent})
			}
		}
	}
	return res
}

// Lineage returns what GetLineage must answer over all its pages, less the log size.
func (m *Model) Lineage(s *ledgerv1.Subject, direction string, depth uint32) *ledgerv1.GetLineageResponse {
	nodes, hops, cut := m.walk(s, direction == "impact", depth, nil)
	res := &ledgerv1.GetLineageResponse{Cut: cut}
	for _, n := range nodes {
		res.Nodes = append(res.Nodes, &ledgerv1.LineageNode{Subject: n.subject, Depth: n.depth, Known: m.Known(n.subject),
			Labels: m.Labels(n.subject), Incomplete: m.Incomplete(n.subject), Ambiguous: m.Ambiguous(n.subject)})
	}
	for _, h := range hops {
		r := m.records[h.i]
		e := &ledgerv1.LineageEdge{Parent: h.parent, Child: r.Subject, Position: r.Position, Agent: r.Agent}
		e.Dropped, e.Declassified = m.losses(h)
		res.Edges = append(res.Edges, e)
	}
	return res
}

// DescribeProvenance spells the pages of an answer, so that two answers can be compared as text.
func DescribeProvenance(pages ...*ledgerv1.GetProvenanceResponse) string {
	var summaries, records, drops []string
	for _, p := range pages {
		summaries = append(summaries, fmt.Sprintf("known=%t labels=%q incomplete=%t ambiguous=%t", p.Known, p.Labels, p.Incomplete, p.Ambiguous))
		for _, r := range p.Records {
			records = append(records, fmt.Sprintf("record %d %s", r.Position, r.Kind))
		}
		for _, d := range p.DroppedLabels {
			drops = append(drops, fmt.Sprintf("dropped %q at %d by %q: %s to %s", d.Label, d.Position, d.Agent, Name(d.Parent), Name(d.Subject)))
		}
	}
	return strings.Join(slices.Concat(slices.Compact(summaries), records, drops), "\n")
}

// DescribeLineage does the same for a lineage.
func DescribeLineage(pages ...*ledgerv1.GetLineageResponse) string {
	var nodes, edges []string
	for _, p := range pages {
		for _, n := range p.Nodes {
			nodes = append(nodes, fmt.Sprintf("node %s depth=%d known=%t labels=%q incomplete=%t ambiguous=%t",
				Name(n.Subject), n.Depth, n.Known, n.Labels, n.Incomplete, n.Ambiguous))
		}
		for _, e := range p.Edges {
			edges = append(edges, fmt.Sprintf("edge %s to %s at %d by %q dropped=%q declassified=%q",
				Name(e.Parent), Name(e.Child), e.Position, e.Agent, e.Dropped, e.Declassified))
		}
	}
	return strings.Join(slices.Concat(nodes, edges, []string{fmt.Sprint("cut=", pages[len(pages)-1].Cut)}), "\n")
}
