package server_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/grpcreflect/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/api/ledger/v1/ledgerv1connect"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

// h2c is an HTTP/2 client with a token.
type h2c struct {
	*http.Transport
	token string
}

func newH2C(t *testing.T, token string) h2c {
	c := h2c{&http.Transport{Protocols: new(http.Protocols)}, token}
	c.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(c.CloseIdleConnections)
	return c
}

func (c h2c) Do(r *http.Request) (*http.Response, error) {
	r.Header.Set("Authorization", "Bearer "+c.token)
	return c.RoundTrip(r)
}

func dial(t *testing.T, url, token string, protocol connecthttp.Option) *connect.Client {
	return connect.NewClient(connecthttp.NewTransport(newH2C(t, token), url, protocol))
}

func TestGRPCAndGRPCWeb(t *testing.T) {
	ledger := ledgertest.New(t)
	for name, protocol := range map[string]connecthttp.Option{"gRPC": connecthttp.WithGRPC(), "gRPC-Web": connecthttp.WithGRPCWeb()} {
		signed := ledger.Sign(message, envelope.Claims{})
		req := &ledgerv1.AuthorizeRequest{Recipient: signed.Recipient, MessageJson: string(signed.Message), Extensions: signed.Extensions}
		_, err := ledgerv1connect.NewLedgerServiceClient(dial(t, ledger.URL, "wrong", protocol)).Authorize(t.Context(), req)
		if connect.CodeOf(err) != connect.CodeUnauthenticated {
			t.Errorf("%s with a wrong token: %v", name, err)
		}
		resp, err := ledgerv1connect.NewLedgerServiceClient(dial(t, ledger.URL, ledger.AdminToken, protocol)).Authorize(t.Context(), req)
		if resp.GetOutcome() != "authorized" {
			t.Errorf("%s: %v, %v", name, resp, err)
		}
	}
}

func TestReflectionListsTheServices(t *testing.T) {
	ledger := ledgertest.New(t)
	stream := grpcreflect.NewClient(dial(t, ledger.URL, ledger.AdminToken, connecthttp.WithGRPC())).NewStream(t.Context())
	defer stream.Close()
	if names, err := stream.ListServices(); !slices.Contains(names, ledgerv1connect.LedgerServiceName) {
		t.Errorf("%v, %v", names, err)
	}
}

func TestHealthIsOpen(t *testing.T) {
	nobody := caller{ledgertest.New(t), ""}
	for _, path := range []string{"/healthz", "/readyz"} {
		if status, text := nobody.send(http.MethodGet, path, nil); status != http.StatusOK {
			t.Errorf("%s: %d %s", path, status, text)
		}
	}
	if _, text := nobody.send(http.MethodPost, "/grpc.health.v1.Health/Check", strings.NewReader("{}")); !strings.Contains(string(text), `"SERVING`) {
		t.Errorf("gRPC health: %s", text)
	}
}

func TestMetricsCountOutcomesAndKeys(t *testing.T) {
	ledger := ledgertest.New(t, ledgertest.Receiver{Recipient: "shop\"", Capacity: 7})
	api, signed := admin(ledger), ledger.Sign(message, envelope.Claims{})
	for range 3 {
		api.post("Authorize", body(signed))
	}
	api.post("Authorize", with(body(signed), "recipient", "nobody"))
	_, text := api.send(http.MethodGet, "/metrics", nil)
	for _, want := range []string{
		`ledgerd_outcomes_total{outcome="authorized",reason="",recipient="shop\""} 1`,
		`ledgerd_outcomes_total{outcome="envelope_rejected",reason="replayed",recipient="shop\""} 2`,
		`ledgerd_errors_total{code="not_found",method="Authorize"} 1`,
		`ledgerd_request_seconds_count{method="Authorize"} 4`,
		`ledgerd_live_keys{recipient="shop\""} 1`,
		`ledgerd_capacity_keys{recipient="shop\""} 7`,
		`ledgerd_is_leader 1`, `ledgerd_time_agreed 1`, `ledgerd_problems 0`,
	} {
		if !strings.Contains(string(text), want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
}
