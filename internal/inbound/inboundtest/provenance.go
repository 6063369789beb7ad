package inboundtest

import (
	"strings"
	"testing"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

// Recorded returns a subject's effective labels, joined by commas, or "unknown".
func Recorded(t testing.TB, ledger *ledgertest.Ledger, subject *ledgerv1.Subject) string {
	t.Helper()
	answer, err := ledger.Client.Provenance(t.Context(), &ledgerv1.GetProvenanceRequest{Subject: subject})
	Must(t, err)
	if !answer.Known {
		return "unknown"
	}
	return strings.Join(answer.Labels, ",")
}

// Flag gives a message a label after the fact.
func Flag(t testing.TB, ledger *ledgertest.Ledger, messageID, label string) {
	t.Helper()
	_, err := ledger.Client.Flag(t.Context(), &ledgerv1.FlagRequest{
		Agent: ledgertest.Recipient, Subject: &ledgerv1.Subject{MessageId: messageID}, Labels: []string{label}, Reason: "found later",
	})
	Must(t, err)
}

// LogSize counts the ledger's records.
func LogSize(t testing.TB, ledger *ledgertest.Ledger) (size int) {
	t.Helper()
	for _, err := range ledger.Client.Records(t.Context(), &ledgerv1.ListRecordsRequest{}) {
		Must(t, err)
		size++
	}
	return size
}
