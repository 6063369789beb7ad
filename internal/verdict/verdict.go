// Package verdict puts a verifier's verdict into the form in which Authorize answers, for the
// server and for offline verification alike.
package verdict

import (
	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/envelope"
)

// Fill sets all that a verifier can know. The labels are only those on the wire, so they are marked
// incomplete until the ledger has had its say.
func Fill(resp *ledgerv1.AuthorizeResponse, receiver *envelope.Receiver, v *envelope.Verdict) {
	resp.Outcome, resp.Reason, resp.Detail = string(v.Outcome), string(v.Reason), v.Detail
	resp.Labels, resp.Incomplete = v.Labels, true
	if v.Outcome != envelope.ExtensionRequired {
		resp.ActivatedExtension = receiver.ExtensionURI
	}
	if v.Signed {
		resp.Caller, resp.Issuer, resp.Purpose, resp.MessageId = v.Claims.Caller, v.Claims.Issuer, v.Claims.Purpose, v.Claims.MessageID
	}
	if v.Outcome == envelope.Authorized {
		resp.IdempotencyKey = v.Claims.IdempotencyKey()
	}
}

// Reject overturns an authorized answer, for a reason that takes a clock or the ledger's memory.
func Reject(resp *ledgerv1.AuthorizeResponse, reason envelope.Reason, detail string) {
	resp.Outcome, resp.Reason, resp.Detail = string(envelope.EnvelopeRejected), string(reason), detail
	if reason != envelope.Replayed {
		resp.IdempotencyKey = ""
	}
}
