package ledgertest_test

import (
	"errors"
	"testing"

	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

func TestASignedMessageIsAuthorizedOnce(t *testing.T) {
	for _, profile := range []envelope.Profile{envelope.JWS, envelope.AgentGuild} {
		ledger := ledgertest.New(t, ledgertest.Receiver{Profile: profile})
		req := ledger.Sign(`{"messageId":"m-1","parts":[{"text":"pay"}]}`, envelope.Claims{})

		answer, err := ledger.Client.Authorize(t.Context(), req)
		if err != nil || answer.Caller != ledgertest.Caller {
			t.Fatalf("%s: first use: %v, %v", profile, answer, err)
		}
		_, err = ledger.Client.Authorize(t.Context(), req)
		if refusal, ok := errors.AsType[*client.Refusal](err); !ok || refusal.Reason != envelope.Replayed {
			t.Fatalf("%s: second use: %v", profile, err)
		}
	}
}
