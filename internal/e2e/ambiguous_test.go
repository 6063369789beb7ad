package e2e

import (
	"slices"
	"testing"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/envelope"
)

func TestTwoSendersOfOneMessageIDBothShowAsAmbiguous(t *testing.T) {
	c, callers := startCluster(t, 1), []string{"agent://first", "agent://second"}
	first := must(c.admin.Authorize(t.Context(), c.sign("m", envelope.Claims{Caller: callers[0]}, "pii")))
	second := must(c.admin.Authorize(t.Context(), c.sign("m", envelope.Claims{Caller: callers[1]})))
	if first.Ambiguous || !second.Ambiguous || !slices.Equal(second.Labels, []string{"pii"}) {
		t.Errorf("the first sender got %v, and the second %v", first, second)
	}

	answer := must(c.admin.Provenance(t.Context(), &ledgerv1.GetProvenanceRequest{Subject: subject("m")}))
	var shown []string
	for _, r := range answer.Records {
		shown = append(shown, r.Caller)
	}
	if !answer.Ambiguous || !slices.Equal(shown, callers) {
		t.Errorf("an auditor sees %v", answer)
	}
}
