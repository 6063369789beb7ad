package gate_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/replay-ledger/ledgerd/internal/gate"
	it "github.com/replay-ledger/ledgerd/internal/inbound/inboundtest"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

const innerCard = `{
	"name": "payments", "own": 12345678901234567890, "signatures": [{"signature": "stale"}],
	"protocolVersion": "0.3.0", "url": "inner.test:50051", "preferredTransport": "GRPC",
	"additionalInterfaces": [{"url": "http://inner.test:9000/a%2Fb?x=1", "transport": "JSONRPC"}],
	"supportedInterfaces": [
		{"url": "inner.test:50051", "protocolBinding": "GRPC", "protocolVersion": "1.0"},
		{"url": "http://inner.test:9000", "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "acme"}],
	"capabilities": {"pushNotifications": true, "extendedAgentCard": true, "extensions": [
		{"uri": "urn:own"}, {"uri": "urn:replay-ledger:authorization-envelope:v1", "params": {"recipient": "stale"}}]}
}`

func TestEveryCardLeadsToTheGateAlone(t *testing.T) {
	ledger := ledgertest.New(t)
	agent := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Etag", `"1"`)
		if req.Method == http.MethodPost {
			fmt.Fprint(w, result(innerCard))
		} else {
			fmt.Fprint(w, "\ufeff"+innerCard)
		}
	})
	origin, prefixed := before(t, ledger, gate.Config{}, agent), before(t, ledger, gate.Config{PublicURL: "https://shop.test/agents/"}, agent)
	get := func(address string) it.Request { return it.Request{Method: http.MethodGet, URL: address} }
	for _, c := range []struct {
		req    it.Request
		public string
	}{
		{get(origin + "/.well-known/agent-card.json"), origin},
		{get(origin + "/.well-known/agent.json"), origin},
		{get(origin + "/extendedAgentCard"), origin},
		{it.Call(origin, "GetExtendedAgentCard", `{}`), origin},
		{get(prefixed + "/v1/card"), "https://shop.test/agents"},
	} {
		reply := c.req.Do(t).Want(t, "ok")
		card := reply.Objects("name")[0]
		got, _ := json.Marshal([]any{card["url"], card["preferredTransport"], card["supportedInterfaces"], len(reply.Objects("uri"))})
		want := `["` + c.public + `/a%2Fb?x=1","JSONRPC",[{"protocolBinding":"JSONRPC","protocolVersion":"1.0","tenant":"acme","url":"` + c.public + `"}],3]`
		if string(got) != want || reply.Header.Get("Etag") != "" {
			t.Errorf("%s has\n%s, want\n%s", c.req.URL, got, want)
		}
		for text, wanted := range map[string]bool{
			"inner.test": false, "stale": false, "pushNotifications": false,
			"12345678901234567890": true, "extendedAgentCard": true, "urn:own": true, ledgertest.Recipient: true,
		} {
			if strings.Contains(reply.Body, text) != wanted {
				t.Errorf("%q is wanted (%v) in %s", text, wanted, reply.Body)
			}
		}
	}
}
