// Package lineagetest is the oracle for tests of provenance: a naive evaluator of the label formula,
// and a generator of awkward graphs. It shares no code with the ledger's index, and knows nothing
// of the limit on effective labels.
package lineagetest

import (
	"fmt"
	"maps"
	"slices"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
)

// Model is a log of records. The zero value is empty.
type Model struct {
	records []*ledgerv1.Record
	// solutions[i] is the effective labels of every subject, given the first i+1 records.
	solutions []solution
}

type solution map[string]map[string]bool

// Name spells a subject as the model's answers do.
func Name(s *ledgerv1.Subject) string {
	return fmt.Sprintf("%q/%q/%q", s.GetMessageId(), s.GetTaskId(), s.GetArtifactId())
}

// Add appends a record, whose Position must be set. Positions must rise, and may leave gaps.
func (m *Model) Add(r *ledgerv1.Record) {
	m.records = append(m.records, r)
	labels := solution{}
	for changed := true; changed; {
		changed = false
		for i, r := range m.records {
			if r.Subject == nil || r.Kind == audit.KindRefused {
				continue
			}
			gained := slices.Clone(r.Labels)
			for _, parent := range r.Parents {
				for label := range labels[Name(parent)] {
					if !m.removed(i, parent, label) {
						gained = append(gained, label)
					}
				}
			}
			changed = labels.add(Name(r.Subject), gained) || changed
		}
	}
	m.solutions = append(m.solutions, labels)
}

func (s solution) add(subject string, labels []string) (changed bool) {
	if s[subject] == nil {
		s[subject] = map[string]bool{}
	}
	for _, label := range labels {
		changed = changed || !s[subject][label]
		s[subject][label] = true
	}
	return changed
}

// removed reports whether the ith record declassifies a label that the parent had before it.
func (m *Model) removed(i int, parent *ledgerv1.Subject, label string) bool {
	return i > 0 && slices.Contains(m.records[i].Declassify, label) && m.solutions[i-1][Name(parent)][label]
}

// AsOf returns the model of the records through position. Nothing may be added to it.
func (m *Model) AsOf(position uint64) *Model {
	n := 0
	for n < len(m.records) && m.records[n].Position <= position {
		n++
	}
	return &Model{m.records[:n], m.solutions[:n]}
}

// Labels returns a subject's effective labels, sorted.
func (m *Model) Labels(s *ledgerv1.Subject) []string {
	if len(m.solutions) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(m.solutions[len(m.solutions)-1][Name(s)]))
}

// recordsOf returns a subject's records of these kinds, or of all.
func (m *Model) recordsOf(s *ledgerv1.Subject, kinds ...string) (records []*ledgerv1.Record) {
	for _, r := range m.records {
		if r.Subject != nil && same(r.Subject, s) && (len(kinds) == 0 || slices.Contains(kinds, r.Kind)) {
			records = append(records, r)
		}
	}
	return records
}

func same(a, b *ledgerv1.Subject) bool {
	return a.MessageId == b.MessageId && a.TaskId == b.TaskId && a.ArtifactId == b.ArtifactId
}

// Known reports whether an authorized or a derived record names the subject.
func (m *Model) Known(s *ledgerv1.Subject) bool {
	return len(m.recordsOf(s, audit.KindAuthorized, audit.KindDerived)) > 0
}

// Ambiguous reports whether the subject's authorizations differ in caller or digest.
func (m *Model) Ambiguous(s *ledgerv1.Subject) bool {
	all := m.recordsOf(s, audit.KindAuthorized)
	return slices.ContainsFunc(all, func(r *ledgerv1.Record) bool { return r.Caller != all[0].Caller || r.Digest != all[0].Digest })
}

// Incomplete reports whether the subject or any ancestor is unknown.
func (m *Model) Incomplete(s *ledgerv1.Subject) bool {
	ancestors, _, _ := m.walk(s, false, 0, nil)
	return slices.ContainsFunc(ancestors, func(n reached) bool { return !m.Known(n.subject) })
}

// hop is an edge: a parent of the ith record.
type hop struct {
	i      int
	parent *ledgerv1.Subject
}

type reached struct {
	subject *ledgerv1.Subject
	depth   uint32
}

// walk goes breadth first, at most depth hops unless that is 0, and past those that follow allows.
func (m *Model) walk(start *ledgerv1.Subject, impact bool, depth uint32, follow func(*ledgerv1.Subject) bool) (nodes []reached, hops []hop, cut bool) {
	nodes = []reached{{start, 0}}
	for next := 0; next < len(nodes); next++ {
		at := nodes[next]
		for i, r := range m.records {
			for j, parent := range r.Parents {
				near, far := r.Subject, parent
				if impact {
					near, far = far, near
				}
				repeated := slices.ContainsFunc(r.Parents[:j], func(p *ledgerv1.Subject) bool { return same(p, parent) })
				if !same(near, at.subject) || repeated {
					continue
				}
				if depth > 0 && at.depth == depth {
					cut = true
					continue
				}
				hops = append(hops, hop{i, parent})
				if !slices.ContainsFunc(nodes, func(n reached) bool { return same(n.subject, far) }) && (follow == nil || follow(far)) {
					nodes = append(nodes, reached{far, at.depth + 1})
				}
			}
		}
	}
	return nodes, hops, cut
}

func (m *Model) losses(h hop) (dropped, declassified []string) {
	r := m.records[h.i]
	for _, label := range m.Labels(h.parent) {
		declares := func(r *ledgerv1.Record) bool { return slices.Contains(r.Labels, label) }
		parentCarried := slices.ContainsFunc(m.recordsOf(h.parent, audit.KindAuthorized, audit.KindDerived), declares)
		childCarried := slices.ContainsFunc(m.recordsOf(r.Subject, audit.KindAuthorized), declares) ||
			slices.ContainsFunc(m.AsOf(r.Position).recordsOf(r.Subject, audit.KindDerived), declares)
		if m.removed(h.i, h.parent, label) {
			declassified = append(declassified, label)
		} else if parentCarried && !childCarried {
			dropped = append(dropped, label)
		}
	}
	return dropped, declassified
}
