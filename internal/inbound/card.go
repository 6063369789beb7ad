package inbound

import (
	"context"
	"slices"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/taint"
)

// policyAge bounds how stale the policy in cards and refusals can be. Verdicts never rest on it.
const policyAge = 5 * time.Second

// Extension is an entry of an Agent Card's capabilities.extensions.
type Extension struct {
	URI         string         `json:"uri"`
	Description string         `json:"description"`
	Required    bool           `json:"required"`
	Params      map[string]any `json:"params,omitempty"`
}

// Extensions returns the card's entries for envelopes and for labels.
func (r *Receiver) Extensions(ctx context.Context) []Extension {
	policy := r.freshPolicy(ctx)
	purposes := make([]any, len(policy.Purposes)) // a protobuf Struct takes no []string
	for i, purpose := range policy.Purposes {
		purposes[i] = purpose
	}
	if r.config.Purpose != "" {
		purposes = []any{r.config.Purpose}
	}
	params := map[string]any{
		"metadata_key": policy.MetadataKey, "recipient": policy.Recipient, "purposes": purposes,
		"context_protocol": policy.ContextProtocol, "profile": policy.Profile,
	}
	if policy.AcquisitionUrl != "" {
		params["acquisition"] = policy.AcquisitionUrl
	}
	if policy.Profile == string(envelope.AgentGuild) && len(purposes) > 0 {
		params["kind"] = purposes[0]
	}
	return []Extension{
		{policy.ExtensionUri, "Each message needs a signed authorization envelope, which is accepted once.", r.config.Required, params},
		{taint.ExtensionURI, "Outputs carry the labels of the data that they were derived from.", false, nil},
	}
}

func (r *Receiver) fetchPolicy(ctx context.Context) error {
	policy, err := r.config.Ledger.Ledger().GetPolicy(ctx, &ledgerv1.GetPolicyRequest{Recipient: r.config.Recipient})
	if err == nil {
		r.policy.Store(policy)
	}
	return err
}

// freshPolicy has one caller ask for the policy again when it is old. If that fails, the last serves.
func (r *Receiver) freshPolicy(ctx context.Context) *ledgerv1.GetPolicyResponse {
	if asked := r.asked.Load(); time.Since(*asked) > policyAge && r.asked.CompareAndSwap(asked, new(time.Now())) {
		ctx, cancel := context.WithTimeout(ctx, briefWait)
		defer cancel()
		if err := r.fetchPolicy(ctx); err != nil {
			r.config.Logger.WarnContext(ctx, "cannot refresh the receiver's policy", "error", err)
		}
	}
	return r.policy.Load()
}

// Offer is what an agent's card says that the agent will refuse. The zero Offer refuses nothing.
type Offer struct {
	NoStreaming, NoPush bool
	// Required lists the URIs of the extensions that a call must activate.
	Required []string
	// Interfaces, if set, are the only ones served.
	Interfaces []Interface
}

// Interface is a binding at a version.
type Interface struct {
	Binding Binding
	Version string
}

// check refuses a send that the agent would, while its envelope is still whole. The ledger speaks
// for the envelope's own extension.
func (o *Offer) check(c *Call, envelopeURI string) *Refusal {
	switch {
	case len(o.Interfaces) > 0 && !slices.Contains(o.Interfaces, Interface{c.Binding, c.Version}):
		return unsupported(wrongVersion, "the agent's card does not offer A2A %s over %s", c.Version, c.Binding)
	case c.Stream && o.NoStreaming:
		return unsupported(noSuchOperation, "the agent's card does not offer streaming")
	case c.push && o.NoPush:
		return unsupported(noPush, "the agent's card does not offer push notifications")
	}
	for _, uri := range o.Required {
		if uri != envelopeURI && !slices.Contains(c.Extensions(), uri) {
			return unsupported(needsExtension, "the agent's card requires the extension %s", uri)
		}
	}
	return nil
}
