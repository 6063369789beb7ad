package render

import (
	"fmt"
	"io"
	"slices"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

// Outcome is a verdict in one line.
func Outcome(outcome, reason, detail string) string {
	if reason != "" {
		outcome += " (" + reason + ")"
	}
	if detail != "" {
		outcome += ": " + detail
	}
	return Text(outcome)
}

// Verdict writes what Authorize answered. Without a position the ledger has not looked up the
// labels, so only those on the wire are shown.
func Verdict(w io.Writer, v *ledgerv1.AuthorizeResponse) {
	fmt.Fprintln(w, Outcome(v.Outcome, v.Reason, v.Detail))
	var rows [][]string
	for row := range slices.Chunk([]string{
		"message", v.MessageId, "caller", v.Caller, "issuer", v.Issuer, "purpose", v.Purpose, "idempotency key", v.IdempotencyKey,
	}, 2) {
		if row[1] != "" {
			rows = append(rows, []string{row[0], Name(row[1])})
		}
	}
	if v.Position != nil {
		rows = append(rows, []string{"position", fmt.Sprint(*v.Position)}, []string{"labels", Taint(v)})
	} else if len(v.Labels) > 0 {
		rows = append(rows, []string{"labels on the wire", Names(v.Labels)})
	}
	Table(w, "  ", rows)
}
