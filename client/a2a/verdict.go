package ledgera2a

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/replay-ledger/ledgerd/internal/inbound"
)

// Verdict is what the ledger said of the message that an executor is handling.
type Verdict struct {
	// Authorized is false only in observe mode. Outcome and Reason then say how the message would
	// have been refused, and nothing vouches for its sender.
	Authorized      bool
	Outcome, Reason string

	MessageID               string
	Caller, Issuer, Purpose string
	// IdempotencyKey is the same for every send of this message by this caller. Pass it to whatever acts.
	IdempotencyKey string
	// Position is that of the ledger's record.
	Position uint64

	// Labels are the message's effective labels, and with RefuseLabels those of the tasks that it
	// names. Incomplete says that some may be missing, and Ambiguous that they are united with those
	// of another message with the same id.
	Labels                []string
	Incomplete, Ambiguous bool
}

// VerdictFrom returns the verdict in an executor's context. Without one, it is not Authorized.
func VerdictFrom(ctx context.Context) Verdict {
	if v := inbound.VerdictFrom(ctx); v != nil {
		return Verdict(*v)
	}
	return Verdict{}
}

// ContextCodec carries the verdict through the work queue of a2a-go's cluster mode. Set it as
// a2asrv.ClusterConfig.ContextCodec, or call it from your own.
type ContextCodec struct{}

const verdictAttribute = "ledger.verdict.v1"

// Encode returns the context's verdict as an attribute.
func (ContextCodec) Encode(ctx context.Context) (map[string]any, error) {
	text, err := json.Marshal(VerdictFrom(ctx))
	return map[string]any{verdictAttribute: string(text)}, err
}

// Decode returns a context with the verdict that Encode saw.
func (ContextCodec) Decode(ctx context.Context, attributes map[string]any) (context.Context, error) {
	var v inbound.Verdict
	text, _ := attributes[verdictAttribute].(string)
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		return nil, fmt.Errorf("reading the queued attribute %s: %w", verdictAttribute, err)
	}
	return inbound.WithVerdict(ctx, &v), nil
}
