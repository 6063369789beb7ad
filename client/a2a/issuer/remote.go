package issuer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

const remoteTimeout = 30 * time.Second

// Remote gets envelopes from a delegated issuer. Its credential goes to URL and nowhere else: no
// card, description or redirect can name another place. It is safe for concurrent use.
type Remote struct {
	// URL is the issuer's acquisition URL. Off loopback it must be https.
	URL string
	// Token is the bearer token. Leave it empty if HTTPClient authenticates in another way.
	Token string
	// HTTPClient is optional.
	HTTPClient *http.Client

	// described is set once the description has shown that the issuer speaks our protocol.
	described atomic.Bool
}

// AcquisitionURL returns URL.
func (r *Remote) AcquisitionURL() string { return r.URL }

// Issue returns an envelope, as the JSON value that envelope.Attach takes. If the issuer declines,
// the error is an [*Error].
func (r *Remote) Issue(ctx context.Context, request Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	if err := r.readDescription(ctx); err != nil {
		return nil, err
	}
	asked, err := encodeRequest(request)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(asked)
	if err != nil {
		return nil, err
	}
	var issued answer
	if err := r.exchange(ctx, http.MethodPost, body, &issued); err != nil {
		return nil, err
	}
	if len(issued.Envelope) == 0 {
		return nil, fmt.Errorf("the answer of %s holds no envelope", r.URL)
	}
	return issued.Envelope, nil
}

func (r *Remote) readDescription(ctx context.Context) error {
	if r.described.Load() {
		return nil
	}
	u, err := url.Parse(r.URL)
	if err != nil {
		return err
	}
	if host := u.Hostname(); u.Scheme != "https" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("the issuer's URL %q would send the credential in the clear; use https", r.URL)
	}
	var described struct {
		Protocol string `json:"protocol"`
	}
	if err := r.exchange(ctx, http.MethodGet, nil, &described); err != nil {
		return err
	}
	if described.Protocol != protocol {
		return fmt.Errorf("%s describes the protocol %q, not %s", r.URL, described.Protocol, protocol)
	}
	r.described.Store(true)
	return nil
}

func (r *Remote) exchange(ctx context.Context, method string, body []byte, into any) error {
	req, err := http.NewRequestWithContext(ctx, method, r.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "application/json")
	if method == http.MethodPost {
		req.Header.Set("Content-Type", "application/json")
		if token := strings.TrimSpace(r.Token); token != "" {
			req.Header.Set("Authorization", "Bearer "+token)
		}
	}
	client := *cmp.Or(r.HTTPClient, http.DefaultClient)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	resp, err := client.Do(req)
	if err != nil {
		return fmt.Errorf("cannot reach the issuer: %w", err)
	}
	defer resp.Body.Close()
	text := io.LimitReader(resp.Body, maxBodyBytes)
	if resp.StatusCode != http.StatusOK {
		declined := answer{Error: http.StatusText(resp.StatusCode)}
		_ = json.UnmarshalRead(text, &declined) // a proxy's page leaves the status to speak for itself
		return &Error{Status: resp.StatusCode, Detail: declined.Error}
	}
	if err := json.UnmarshalRead(text, into); err != nil {
		return fmt.Errorf("the answer of %s cannot be read: %w", r.URL, err)
	}
	return nil
}
