package ledgera2a_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	ledgera2a "github.com/replay-ledger/ledgerd/client/a2a"
	"github.com/replay-ledger/ledgerd/envelope"
	it "github.com/replay-ledger/ledgerd/internal/inbound/inboundtest"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

func TestAWrongOrRedirectedPathDoesNotCostTheEnvelope(t *testing.T) {
	ledger := ledgertest.New(t)
	receiver, err := ledgera2a.NewReceiver(t.Context(), ledgera2a.Config{Ledger: ledger.Client, Recipient: ledgertest.Recipient})
	it.Must(t, err)
	mux := http.NewServeMux()
	mux.HandleFunc("/a2a/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) })
	signed := ledger.Sign(`{"messageId":"m","role":"ROLE_USER","parts":[{"text":"pay"}]}`, envelope.Claims{})
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":%s}}`, signed.Message)
	for _, step := range []struct {
		path   string
		status int
	}{{"/other", http.StatusNotFound}, {"/a2a", http.StatusTemporaryRedirect}, {"/a2a/", http.StatusAccepted}} {
		req, answer := httptest.NewRequest(http.MethodPost, step.path, strings.NewReader(body)), httptest.NewRecorder()
		req.Header = http.Header{"Content-Type": {"application/json"}, "A2a-Version": {"1.0"}, "A2a-Extensions": signed.Extensions}
		receiver.Protect(mux).ServeHTTP(answer, req)
		if answer.Code != step.status {
			t.Errorf("%s: got %d %s, want %d", step.path, answer.Code, answer.Body, step.status)
		}
	}
}
