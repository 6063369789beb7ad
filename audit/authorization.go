package audit

import (
	"encoding/json"
	"fmt"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

// Authorization is an authorized record whose envelope is signed by a key that the bundle's policy
// pins for its recipient, and says what the record says.
type Authorization struct {
	Position      uint64 `json:"position"`
	Issuer        string `json:"issuer"`
	KeyThumbprint string `json:"keyThumbprint"`
	Caller        string `json:"caller"`
	Recipient     string `json:"recipient"`
	Purpose       string `json:"purpose"`
	// MessageMatches says that Options.Message is the message that the issuer signed for.
	MessageMatches bool `json:"messageMatches"`
}

func policyOf(r *ledgerv1.Record) (*policy.Policy, error) {
	var file policy.File
	if err := json.Unmarshal([]byte(r.Details["policy"]), &file); err != nil {
		return nil, failf("the policy in record %d: %v", r.Position, err)
	}
	compiled, err := policy.Compile(&file)
	if err != nil {
		return nil, failf("the policy in record %d: %v", r.Position, err)
	}
	return compiled, nil
}

// addAuthorization checks the issuer's signature again, so that an outsider need not take the
// ledger's word for it.
func (report *Report) addAuthorization(r *ledgerv1.Record, inForce *policy.Policy, message []byte) error {
	if inForce == nil || inForce.Receiver(r.Recipient) == nil {
		return failf("record %d: the bundle has no policy for %q before it", r.Position, r.Recipient)
	}
	receiver := inForce.Receiver(r.Recipient)
	claims, key, err := envelope.VerifyEvidence([]byte(r.Envelope), receiver.Issuers)
	if err != nil {
		return failf("record %d: its envelope does not hold under the policy then in force: %v", r.Position, err)
	}
	signed := [...]string{claims.Issuer, key.Thumbprint(), claims.Caller, claims.Recipient, claims.Purpose, claims.MessageID, fmt.Sprintf("sha256:%x", claims.Digest)}
	recorded := [...]string{r.Issuer, r.KeyThumbprint, r.Caller, r.Recipient, r.Purpose, r.Subject.GetMessageId(), r.Digest}
	if signed != recorded {
		return failf("record %d says %q, and its envelope says %q", r.Position, recorded, signed)
	}
	report.Authorizations = append(report.Authorizations, Authorization{
		Position: r.Position, Issuer: r.Issuer, KeyThumbprint: r.KeyThumbprint, Caller: r.Caller, Recipient: r.Recipient, Purpose: r.Purpose,
		MessageMatches: message != nil && claims.CheckMessage(message, receiver.MetadataKey) == nil,
	})
	return nil
}
