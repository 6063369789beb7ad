package render

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

// In both languages nodes are numbered, so that a stranger's text is only ever inside a label. Arrows
// run from parent to child. Colour repeats what the words say.

const (
	taintedColour  = "#c62828"
	doubtfulColour = "#b26a00"
)

func colourOf(n *ledgerv1.LineageNode) string {
	switch {
	case len(n.Labels) > 0:
		return taintedColour
	case !n.Known || n.Incomplete || n.Ambiguous:
		return doubtfulColour
	}
	return ""
}

func edgeLabel(e *ledgerv1.LineageEdge) string {
	if lost := losses(e); lost != "" {
		return lost
	}
	return Name(e.Agent)
}

// dotText is for inside quotes, where Graphviz reads both backslashes and HTML entities.
var dotText = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;").Replace

// Graphviz writes a lineage in the DOT language.
func Graphviz(w io.Writer, g *ledgerv1.GetLineageResponse) {
	fmt.Fprintln(w, "digraph lineage {\n  node [shape=box];")
	if g.Cut {
		fmt.Fprintf(w, "  label=\"%s\";\n", cutNote)
	}
	for i, n := range g.Nodes {
		var style string
		if colour := colourOf(n); colour != "" {
			style = fmt.Sprintf(", color=%q", colour)
		}
		if !n.Known {
			style += ", style=dashed"
		}
		fmt.Fprintf(w, "  n%d [label=\"%s\\n%s\"%s];\n", i, dotText(Subject(n.Subject)), dotText(Taint(n)), style)
	}
	index := indexNodes(g)
	for _, e := range g.Edges {
		var style string
		if len(e.Dropped) > 0 {
			style = fmt.Sprintf(", color=%[1]q, fontcolor=%[1]q, penwidth=2", taintedColour)
		}
		fmt.Fprintf(w, "  n%d -> n%d [label=\"%s\"%s];\n", index[keyOf(e.Parent)], index[keyOf(e.Child)], dotText(edgeLabel(e)), style)
	}
	fmt.Fprintln(w, "}")
}

// mermaidText writes all but the plainest characters as entity codes, since Mermaid reads HTML,
// Markdown, icons and directives even inside quotes.
func mermaidText(s string) string {
	var out strings.Builder
	for _, r := range s {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" -,./", r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	// It takes any line with "direction LR" in it for that statement, and leaves out what the line drew.
	return strings.ReplaceAll(out.String(), "direction ", "direction#32;")
}

// Mermaid writes a lineage as a Mermaid flowchart.
func Mermaid(w io.Writer, g *ledgerv1.GetLineageResponse) {
	fmt.Fprintln(w, "flowchart TD")
	if g.Cut {
		fmt.Fprintf(w, "  cut[\"%s\"]\n", mermaidText(cutNote))
	}
	for i, n := range g.Nodes {
		fmt.Fprintf(w, "  n%d[\"%s<br>%s\"]\n", i, mermaidText(Subject(n.Subject)), mermaidText(Taint(n)))
		if colour := colourOf(n); !n.Known {
			fmt.Fprintf(w, "  style n%d stroke:%s,stroke-dasharray:4\n", i, colour)
		} else if colour != "" {
			fmt.Fprintf(w, "  style n%d stroke:%s\n", i, colour)
		}
	}
	index := indexNodes(g)
	for _, e := range g.Edges {
		arrow := "-->"
		if len(e.Dropped) > 0 {
			arrow = "==>"
		}
		fmt.Fprintf(w, "  n%d %s|\"%s\"| n%d\n", index[keyOf(e.Parent)], arrow, mermaidText(edgeLabel(e)), index[keyOf(e.Child)])
	}
}
