package render

import (
	"fmt"
	"io"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

// tree draws the nearest part of a lineage of sources.
type tree struct {
	w     io.Writer
	nodes []*ledgerv1.LineageNode
	index map[subjectKey]int
	// sources holds the edges to draw, by their child.
	sources map[subjectKey][]*ledgerv1.LineageEdge
	// first is the edge by which the walk came to each node, under which its own sources go.
	first map[subjectKey]*ledgerv1.LineageEdge
	// pruned holds the nodes that have sources which are not drawn.
	pruned map[subjectKey]bool
}

func writeTree(w io.Writer, g *ledgerv1.GetLineageResponse) {
	root := keyOf(g.Nodes[0].Subject)
	t := tree{
		w: w, nodes: g.Nodes, index: indexNodes(g), pruned: map[subjectKey]bool{},
		sources: map[subjectKey][]*ledgerv1.LineageEdge{}, first: map[subjectKey]*ledgerv1.LineageEdge{root: nil},
	}
	// The edges come breadth first, so those that are drawn hang together.
	drawn := 0
	for _, e := range g.Edges {
		child, parent := keyOf(e.Child), keyOf(e.Parent)
		if drawn == treeRows || t.node(child).Depth >= treeLevels {
			t.pruned[child] = true
			continue
		}
		if _, met := t.first[parent]; !met {
			t.first[parent] = e
		}
		t.sources[child] = append(t.sources[child], e)
		drawn++
	}
	fmt.Fprintf(w, "  %s\n", Subject(g.Nodes[0].Subject))
	t.draw(root, "  ")
	if drawn < len(g.Edges) {
		t.summarize(g.Edges[drawn:])
	}
	if g.Cut {
		fmt.Fprintln(w, "  "+cutNote)
	}
}

func (t *tree) node(key subjectKey) *ledgerv1.LineageNode { return t.nodes[t.index[key]] }

func (t *tree) draw(child subjectKey, indent string) {
	for i, e := range t.sources[child] {
		branch, below := "├─ ", "│  "
		if i == len(t.sources[child])-1 && !t.pruned[child] {
			branch, below = "└─ ", "   "
		}
		parent := keyOf(e.Parent)
		line := indent + branch + Subject(e.Parent) + "  " + Taint(t.node(parent))
		if lost := losses(e); lost != "" {
			line += "  ← " + lost
		}
		if t.first[parent] != e {
			fmt.Fprintln(t.w, line+"  (also shown elsewhere)")
			continue
		}
		fmt.Fprintln(t.w, line)
		t.draw(parent, indent+below)
	}
	if t.pruned[child] {
		fmt.Fprintln(t.w, indent+"└─ …")
	}
}

// summarize reports what matters among the edges that were not drawn.
func (t *tree) summarize(edges []*ledgerv1.LineageEdge) {
	fmt.Fprintf(t.w, "Not drawn: %s to %s, which ledgerctl lineage lists\n",
		Count(len(edges), "more link"), Count(len(t.nodes)-len(t.first), "more ancestor"))
	var dropped, declassified, unknown []string
	for _, e := range edges {
		if lost := losses(e); lost != "" {
			lost += fmt.Sprintf(", from %s to %s", Subject(e.Parent), Subject(e.Child))
			if len(e.Dropped) > 0 {
				dropped = append(dropped, lost)
			} else {
				declassified = append(declassified, lost)
			}
		}
	}
	for _, n := range t.nodes {
		if _, shown := t.first[keyOf(n.Subject)]; !shown && !n.Known {
			unknown = append(unknown, fmt.Sprintf("UNKNOWN ancestor %s, %s up", Subject(n.Subject), Count(int(n.Depth), "hop")))
		}
	}
	for _, findings := range [][]string{dropped, declassified, unknown} {
		for _, line := range findings[:min(len(findings), shownPerKind)] {
			fmt.Fprintln(t.w, "  "+line)
		}
		if more := len(findings) - shownPerKind; more > 0 {
			fmt.Fprintf(t.w, "  … and %d more like these\n", more)
		}
	}
}
