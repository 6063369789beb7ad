package render

import (
	"context"
	"fmt"
	"io"
	"strings"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/client"
)

// What is shown is bounded, so that it can be read at a glance. What is left out is counted.
const (
	shownPerKind = 10
	shownNodes   = 20
	treeLevels   = 12
	treeRows     = 60
	lineWidth    = 110
)

// Provenance asks for a subject's records and sources, both as of one position, and writes them as
// a tree. Losses and unknown ancestors are reported however far up they are.
func Provenance(ctx context.Context, w io.Writer, ledger *client.Client, req *ledgerv1.GetProvenanceRequest) error {
	p, err := ledger.Provenance(ctx, req)
	if err != nil {
		return err
	}
	sources := new(ledgerv1.GetLineageResponse)
	if p.Known {
		sources, err = ledger.Lineage(ctx, &ledgerv1.GetLineageRequest{Subject: req.Subject, AsOfPosition: new(p.LogSize - 1), PageSize: 10_000})
		if err != nil {
			return err
		}
	}
	fmt.Fprintf(w, "%s: %s\n", Subject(req.Subject), Taint(p))
	if req.AsOfPosition != nil || req.AsOfTime != nil {
		fmt.Fprintf(w, "  As the log stood with %s.\n", Count(p.LogSize, "record"))
	}
	wrap(w, "  ", "  ", " ", strings.Fields(Text(p.Detail)))
	writeRecords(w, p.Records)
	if len(sources.Edges) > 0 {
		fmt.Fprintln(w, "Sources")
		writeTree(w, sources)
	}
	return nil
}

// wrap joins words into lines of about lineWidth.
func wrap(w io.Writer, first, later, between string, words []string) {
	line := first
	for i, word := range words {
		switch {
		case i == 0:
		case len(line)+len(word) > lineWidth:
			fmt.Fprintln(w, line)
			line = later
		default:
			line += between
		}
		line += word
	}
	if len(words) > 0 {
		fmt.Fprintln(w, line)
	}
}

// writeRecords bounds each kind by itself, so that a flood of refusals cannot hide an authorization.
func writeRecords(w io.Writer, records []*ledgerv1.Record) {
	if len(records) > 0 {
		fmt.Fprintln(w, "Records")
	}
	counts, left := map[string]int{}, 0
	for _, r := range records {
		if counts[r.Kind]++; counts[r.Kind] > shownPerKind {
			left++
			continue
		}
		said := particulars(r)
		if r.Kind == audit.KindRefused {
			said = []string{"reason " + Name(r.Reason), "caller " + Name(r.Caller), "principal " + Name(r.Principal)}
		}
		wrap(w, fmt.Sprintf("  #%-4d %s  %-10s  ", r.Position, Time(r.Time), Name(r.Kind)), "        ", "  ", said)
	}
	if left > 0 {
		fmt.Fprintf(w, "  … and %d more, which --json lists\n", left)
	}
}
