package render

import (
	"fmt"
	"io"
	"strings"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

// cutNote goes with every form of a lineage that is cut.
const cutNote = "CUT: the walk stopped at its depth or at the ledger's limit, and there is more beyond."

// subjectKey is a Subject that can be a map's key.
type subjectKey struct{ message, task, artifact string }

func keyOf(s *ledgerv1.Subject) subjectKey {
	return subjectKey{s.GetMessageId(), s.GetTaskId(), s.GetArtifactId()}
}

func indexNodes(g *ledgerv1.GetLineageResponse) map[subjectKey]int {
	index := make(map[subjectKey]int, len(g.Nodes))
	for i, n := range g.Nodes {
		index[keyOf(n.Subject)] = i
	}
	return index
}

// losses says which labels did not cross an edge, or is "".
func losses(e *ledgerv1.LineageEdge) string {
	var said []string
	if len(e.Dropped) > 0 {
		said = append(said, "DROPPED ["+Names(e.Dropped)+"]")
	}
	if len(e.Declassified) > 0 {
		said = append(said, "DECLASSIFIED ["+Names(e.Declassified)+"]")
	}
	if len(said) == 0 {
		return ""
	}
	return fmt.Sprintf("%s by %s at #%d", strings.Join(said, " and "), Name(e.Agent), e.Position)
}

// Lineage writes a table with a row for the subject and one for each edge, nearest first.
func Lineage(w io.Writer, g *ledgerv1.GetLineageResponse, impact bool) {
	link := "SOURCE OF"
	if impact {
		link = "DERIVED FROM"
	}
	cells := func(n *ledgerv1.LineageNode, more ...string) []string {
		return append([]string{fmt.Sprint(n.Depth), Subject(n.Subject), Taint(n)}, more...)
	}
	rows, index := [][]string{{"HOPS", "SUBJECT", "LABELS", link}, cells(g.Nodes[0])}, indexNodes(g)
	for _, e := range g.Edges {
		near, far := e.Child, e.Parent
		if impact {
			near, far = far, near
		}
		rows = append(rows, cells(g.Nodes[index[keyOf(far)]], Subject(near), losses(e)))
	}
	Table(w, "", rows)
	if g.Cut {
		fmt.Fprintln(w, cutNote)
	}
}

// Reach writes what a flag on the first node of an impact lineage would touch.
func Reach(w io.Writer, g *ledgerv1.GetLineageResponse, labels []string) {
	derived := Count(len(g.Nodes)-1, "subject")
	if g.Cut {
		derived = "more than " + derived
	}
	fmt.Fprintf(w, "A flag adds [%s] for good to %s, to %s derived from it so far, and to all that is derived later.\n",
		Names(labels), Subject(g.Nodes[0].Subject), derived)
	var rows [][]string
	for _, n := range g.Nodes[:min(len(g.Nodes), shownNodes)] {
		rows = append(rows, []string{Subject(n.Subject), "now: " + Taint(n)})
	}
	Table(w, "  ", rows)
	if more := len(g.Nodes) - len(rows); more > 0 {
		fmt.Fprintf(w, "  … and %d more, which ledgerctl lineage --impact lists\n", more)
	}
	if !g.Nodes[0].Known {
		fmt.Fprintln(w, "The ledger has no authorized or derived record of it. Check the spelling.")
	}
}
