package console_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/replay-ledger/ledgerd/ledgertest"
)

type answer struct {
	status int
	header http.Header
	body   string
}

func ask(t *testing.T, method, url string, header http.Header) answer {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	req.Header = header
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return answer{resp.StatusCode, resp.Header, string(body)}
}

func TestFilesAreOpenAndLockedDown(t *testing.T) {
	url := ledgertest.New(t).URL
	for path, contentType := range map[string]string{
		"/":                     "text/html",
		"/console/console.js":   "text/javascript",
		"/console/console.css":  "text/css",
		"/console/icon.svg":     "image/svg+xml",
		"/console/licenses.txt": "text/plain",
	} {
		got := ask(t, http.MethodGet, url+path, nil)
		if got.status != http.StatusOK || got.body == "" || !strings.HasPrefix(got.header.Get("Content-Type"), contentType) {
			t.Errorf("%s: status %d, %d bytes of %s", path, got.status, len(got.body), got.header.Get("Content-Type"))
		}
		policy := got.header.Get("Content-Security-Policy")
		if !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "trusted-types 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", path, policy)
		}
		again := ask(t, http.MethodGet, url+path, http.Header{"If-None-Match": {got.header.Get("ETag")}})
		if again.status != http.StatusNotModified {
			t.Errorf("%s with its own ETag: status %d", path, again.status)
		}
	}
}

func TestOtherPathsAreLeftAlone(t *testing.T) {
	url := ledgertest.New(t).URL
	for _, c := range []struct {
		method, path string
		want         int
	}{
		{http.MethodGet, "/nothing", http.StatusNotFound},
		{http.MethodPost, "/nothing", http.StatusNotFound},
		{http.MethodGet, "/console/", http.StatusNotFound},
		{http.MethodGet, "/console/console.go", http.StatusNotFound},
		{http.MethodPost, "/", http.StatusMethodNotAllowed},
		{http.MethodGet, "/healthz", http.StatusOK},
		{http.MethodGet, "/metrics", http.StatusUnauthorized},
		{http.MethodPost, "/ledger.v1.LedgerService/GetProvenance", http.StatusUnauthorized},
	} {
		if got := ask(t, c.method, url+c.path, http.Header{"Content-Type": {"application/json"}}); got.status != c.want {
			t.Errorf("%s %s: status %d, want %d", c.method, c.path, got.status, c.want)
		}
	}
}
