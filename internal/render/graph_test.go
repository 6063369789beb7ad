package render_test

import (
	"io"
	"strings"
	"testing"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/internal/render"
)

// drawn is the line for a node with this id.
func drawn(draw func(io.Writer, *ledgerv1.GetLineageResponse), id string) string {
	var out strings.Builder
	draw(&out, &ledgerv1.GetLineageResponse{Nodes: []*ledgerv1.LineageNode{{Subject: &ledgerv1.Subject{MessageId: id}, Known: true}}})
	_, line, _ := strings.Cut(out.String(), "  n0")
	return strings.TrimSuffix(strings.TrimSuffix(line, "}\n"), "\n")
}

func TestAnIDStaysTextInEveryForm(t *testing.T) {
	for _, c := range []struct{ id, name, graphviz, mermaid string }{
		{"m-é", "m-é", "m-é", "m-é"},
		{`a"]`, `"a\"]"`, `\"a\\\"]\"`, "#34;a#92;#34;#93;#34;"},
		{"direction LR", `"direction LR"`, `\"direction LR\"`, "#34;direction#32;LR#34;"},
		{`\N`, `"\\N"`, `\"\\\\N\"`, "#34;#92;#92;N#34;"},
		{"<b>&lt;", "<b>&lt;", "<b>&amp;lt;", "#60;b#62;#38;lt#59;"},
		{"`%%#1;", "`%%#1;", "`%%#1;", "#96;#37;#37;#35;1#59;"},
		{"\x1b\n\u202e", `"\x1b\n\u202e"`, `\"\\x1b\\n\\u202e\"`, "#34;#92;x1b#92;n#92;u202e#34;"},
	} {
		if got := render.Name(c.id); got != c.name {
			t.Errorf("the name is %s, want %s", got, c.name)
		}
		if got, want := drawn(render.Graphviz, c.id), ` [label="`+c.graphviz+`\nno labels"];`; got != want {
			t.Errorf("Graphviz gets %s, want %s", got, want)
		}
		if got, want := drawn(render.Mermaid, c.id), `["`+c.mermaid+`<br>no labels"]`; got != want {
			t.Errorf("Mermaid gets %s, want %s", got, want)
		}
	}
}
