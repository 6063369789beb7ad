package render

import (
	"fmt"
	"io"

	"github.com/replay-ledger/ledgerd/audit"
)

// Report writes what an export or a bundle proved, and what it did not.
func Report(w io.Writer, r *audit.Report) {
	what := "the whole log"
	switch {
	case r.Format == audit.FormatBundle:
		what = "a bundle for " + Subject(r.Subject)
	case r.Count == 0:
		what = "an empty range"
	case !r.Whole:
		what = fmt.Sprintf("only positions %d to %d", r.From, r.From+r.Count-1)
	}
	fmt.Fprintf(w, "Verified %s: %s.\n", Count(r.Count, "record"), what)
	fmt.Fprintf(w, "The checkpoint of %s covers %s, with the root %s.\n", Name(r.Checkpoint.Origin), Count(r.Checkpoint.Size, "record"), r.Checkpoint.Root)
	if r.Since != nil {
		fmt.Fprintf(w, "The log has only grown since the checkpoint of %s.\n", Count(r.Since.Size, "record"))
	}
	for _, restore := range r.Restores {
		fmt.Fprintf(w, "At position %d the ledger was restored from a backup of %s.\n", restore.Position, Name(restore.OldOrigin))
	}
	writeRecords(w, r.Records)
	for _, a := range r.Authorizations {
		match := ""
		if a.MessageMatches {
			match = ", for exactly this message"
		}
		fmt.Fprintf(w, "The envelope at #%d is signed by %s%s.\n", a.Position, Name(a.Issuer), match)
	}
	for _, note := range r.Notes {
		fmt.Fprintln(w, "Note:", Text(note))
	}
}
