package gate

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/replay-ledger/ledgerd/internal/derivation"
	"github.com/replay-ledger/ledgerd/internal/inbound"
	"github.com/replay-ledger/ledgerd/taint"
)

// labelHeaderBytes keeps Ledger-Labels within what servers accept on one line.
const labelHeaderBytes = 4000

// setVerdict leaves in a header no word of the ledger's but this verdict, which may be nil.
func setVerdict(header http.Header, v *inbound.Verdict) {
	for name := range header {
		if isLedgerHeader(name) {
			delete(header, name)
		}
	}
	if v == nil {
		return
	}
	header.Set("Ledger-Outcome", strings.TrimSuffix(v.Outcome+"/"+v.Reason, "/"))
	header.Set("Ledger-Labels", labelList(derivation.Tainted(v.Labels, v.Incomplete, nil)))
	if v.Authorized {
		header.Set("Ledger-Caller", escape(v.Caller))
		header.Set("Ledger-Issuer", escape(v.Issuer))
		header.Set("Ledger-Purpose", escape(v.Purpose))
		header.Set("Ledger-Position", strconv.FormatUint(v.Position, 10))
		header.Set("Ledger-Idempotency-Key", v.IdempotencyKey)
	}
}

// isLedgerHeader takes any punctuation for the hyphen, since CGI and its heirs do.
func isLedgerHeader(name string) bool {
	rest, ok := strings.CutPrefix(strings.ToLower(name), "ledger")
	return ok && rest != "" && (rest[0] < 'a' || rest[0] > 'z') && (rest[0] < '0' || rest[0] > '9')
}

// escape percent-encodes whatever a header would refuse, trim or split at.
func escape(text string) string {
	var escaped []byte
	for _, b := range []byte(text) {
		if b <= ' ' || b > '~' || b == '%' || b == ',' {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		} else {
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}

var neverCut = []string{taint.PII, taint.Secret, taint.UntrustedExternal, taint.Unreadable, taint.Overflow, derivation.Incomplete}

func labelList(labels []string) string {
	var list []string
	room := labelHeaderBytes
	for _, label := range labels {
		label = escape(label)
		if room -= len(label) + 1; room < 0 && !slices.Contains(neverCut, label) {
			label = taint.Overflow
		}
		list = append(list, label)
	}
	return strings.Join(taint.Union(list), ",")
}
