package issuer_test

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/client/a2a/issuer"
	"github.com/replay-ledger/ledgerd/envelope"
)

const recipient = "https://orders.test/a2a"

var request = issuer.Request{Recipient: recipient, Purpose: "order", MessageID: "m-1", Digest: [32]byte{1}}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newHandler() http.Handler {
	return must(issuer.NewHandler(issuer.Config{
		Key: must(envelope.GenerateKey(envelope.Ed25519, "k1")), ID: "https://issuer.test",
		Authenticate: issuer.Tokens(map[string]issuer.Grant{
			"buyer-token": {Caller: "agent://buyer", Recipients: []string{recipient}, Purposes: []string{"order"}, MaxLifetime: time.Minute},
			"idle-token":  {Caller: "agent://idle"},
			"":            {Caller: "agent://unset-variable", Recipients: []string{recipient}, Purposes: []string{"order"}},
		}),
	}))
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func post(h http.Handler, body string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Authorization", "bearer buyer-token")
	h.ServeHTTP(w, r)
	return w
}

func TestEnvelopesVerifyUnderThePublishedKeys(t *testing.T) {
	h, w := newHandler(), httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/issuer/jwks.json", nil))
	var published struct {
		Keys []envelope.JWK `json:"keys"`
	}
	if err := json.Unmarshal(w.Body.Bytes(), &published, json.RejectUnknownMembers(true)); err != nil {
		t.Fatal(err)
	}
	pinned := map[string]*envelope.Issuer{"https://issuer.test": must(envelope.NewIssuer("https://issuer.test", published.Keys...))}
	remote := &issuer.Remote{URL: serve(t, h), Token: "buyer-token\r\n"}
	issue := func(r issuer.Request) envelope.Claims {
		claims, _, err := envelope.VerifyEvidence([]byte(strings.Trim(string(must(remote.Issue(t.Context(), r))), `"`)), pinned)
		if err != nil {
			t.Fatal(err)
		}
		return claims
	}

	first, other := issue(request), request
	if first.Caller != "agent://buyer" || first.Digest != request.Digest || first.ValidUntil.Sub(first.IssuedAt) != time.Minute {
		t.Errorf("the claims are %+v; want the grant's caller and lifetime, and the request's digest", first)
	}
	other.Digest[0]++
	if issue(request).Nonce != first.Nonce || issue(other).Nonce == first.Nonce {
		t.Error("a message must keep its nonce, and another message must have another")
	}
}

func TestCallersStayWithinTheirGrants(t *testing.T) {
	url := serve(t, newHandler())
	for name, c := range map[string]struct {
		token  string
		change func(*issuer.Request)
		status int
	}{
		"no token":          {"", func(*issuer.Request) {}, 401},
		"unknown token":     {"guess", func(*issuer.Request) {}, 401},
		"empty grant":       {"idle-token", func(*issuer.Request) {}, 403},
		"other recipient":   {"buyer-token", func(r *issuer.Request) { r.Recipient += "/" }, 403},
		"other purpose":     {"buyer-token", func(r *issuer.Request) { r.Purpose = "refund" }, 403},
		"longer lifetime":   {"buyer-token", func(r *issuer.Request) { r.Lifetime = 61 * time.Second }, 403},
		"unfitting profile": {"buyer-token", func(r *issuer.Request) { r.Profile = envelope.AgentGuild }, 400},
	} {
		r := request
		c.change(&r)
		signed, err := (&issuer.Remote{URL: url, Token: c.token}).Issue(t.Context(), r)
		if declined, ok := errors.AsType[*issuer.Error](err); !ok || declined.Status != c.status || signed != nil {
			t.Errorf("%s: got %s, %v; want status %d", name, signed, err, c.status)
		}
	}
}

var goodBody = fmt.Sprintf(`{"recipient":%q,"purpose":"order","messageId":"m","payloadDigest":"sha256:%064d"}`, recipient, 0)

func TestABadRequestIsToldWhy(t *testing.T) {
	h := newHandler()
	for want, body := range map[string]string{
		"caller":          strings.Replace(goodBody, "{", `{"caller":"agent://boss",`, 1),
		"duplicate":       strings.Replace(goodBody, "{", `{"purpose":"refund",`, 1),
		"lifetimeSeconds": strings.Replace(goodBody, "{", `{"lifetimeSeconds":-1,`, 1),
		"payloadDigest":   strings.Replace(goodBody, "sha256:0", "sha256:", 1),
		"messageId":       strings.Replace(goodBody, `"m"`, `""`, 1),
		"over the limit":  goodBody + strings.Repeat(" ", 1<<20),
	} {
		if w := post(h, body); w.Code/100 != 4 || !strings.Contains(w.Body.String(), want) {
			t.Errorf("got %d %s; want an error that says %q", w.Code, w.Body, want)
		}
	}
}

func FuzzOnlyWhatIsGrantedIsSigned(f *testing.F) {
	h := newHandler()
	f.Add(goodBody)
	f.Fuzz(func(t *testing.T, body string) {
		w := post(h, body)
		var asked map[string]any
		granted := json.Unmarshal([]byte(body), &asked) == nil && asked["recipient"] == recipient && asked["purpose"] == "order"
		if w.Code == http.StatusOK && !granted || w.Code >= 500 {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
	})
}

func TestTheCredentialGoesOnlyToAnIssuerThatWasConfigured(t *testing.T) {
	var leaks atomic.Int32
	elsewhere := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.Header.Get("Authorization") != "" {
			leaks.Add(1)
		}
		fmt.Fprint(w, `{"protocol": "another"}`)
	}))
	mux := http.NewServeMux()
	mux.Handle("GET /", newHandler())
	mux.Handle("POST /", http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect))

	// Whatever the URL says, this client reaches only the test's own server.
	confined := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(httptest.NewRequest(http.MethodGet, elsewhere, nil).URL)}}
	for want, remote := range map[string]*issuer.Remote{
		"307":          {URL: serve(t, mux)},
		`"another"`:    {URL: elsewhere},
		"in the clear": {URL: "http://issuer.test", HTTPClient: confined},
	} {
		remote.Token = "buyer-token"
		if _, err := remote.Issue(t.Context(), request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want an error that says %s", err, want)
		}
	}
	if leaks.Load() != 0 {
		t.Error("the credential went elsewhere")
	}
}
