package system

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// HTTP is a plain HTTP/1.1 client that keeps a connection for each caller.
type HTTP struct {
	Header    http.Header
	transport *http.Transport
}

// NewHTTP returns a client that sends JSON, with the bearer token if there is one.
func NewHTTP(token string) *HTTP {
	h := &HTTP{
		Header:    http.Header{"Content-Type": {"application/json"}},
		transport: &http.Transport{MaxIdleConnsPerHost: 4096, DisableCompression: true},
	}
	if token != "" {
		h.Header.Set("Authorization", "Bearer "+token)
	}
	return h
}

// Do returns the body of the answer, which must be a 200.
func (h *HTTP) Do(ctx context.Context, method, url string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = h.Header
	resp, err := h.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %.300q", method, url, resp.Status, answer)
	}
	return answer, err
}

func (h *HTTP) post(ctx context.Context, url string, body []byte, answer any) error {
	text, err := h.Do(ctx, http.MethodPost, url, body)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, answer)
}

// Close closes the connections.
func (h *HTTP) Close() { h.transport.CloseIdleConnections() }
