package sender

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/wire"
)

// roundTripper is the JSON-RPC and REST bindings' view of the bytes.
type roundTripper struct {
	*terms
	next    http.RoundTripper
	jsonRPC bool
}

func (rt *roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	req = req.Clone(ctx)
	// Every call activates the extension: a card that requires it also demands that of GetTask. All
	// URIs go on lines of their own, since a2a-go's server does not split one at commas.
	if !envelope.Activated(req.Header.Values(rt.header), rt.uri) {
		req.Header.Add(rt.header, rt.uri)
	}
	d := deliveryIn(ctx)
	if d != nil {
		if err := rt.attach(req, d); err != nil {
			return nil, err
		}
	}
	resp, err := rt.next.RoundTrip(req)
	if err != nil {
		return nil, lost(req, err)
	}
	if resp.StatusCode/100 == 3 {
		err = fmt.Errorf("%w: to %q", ErrRedirected, resp.Header.Get("Location"))
	} else if d != nil {
		err = rt.judge(req, resp)
	}
	if err != nil {
		resp.Body.Close()
		return nil, err
	}
	// @a2a-js/sdk answers a 0.3 REST send with 201, which a2a-go would report as a failure.
	if resp.StatusCode == http.StatusCreated {
		resp.StatusCode = http.StatusOK
	}
	return resp, nil
}

// lost makes an outage of a connection that failed under a message, unless the caller gave up.
func lost(req *http.Request, err error) error {
	if ctx := req.Context(); deliveryIn(ctx) == nil || ctx.Err() != nil {
		return err
	}
	return &outage{cause: err.Error()}
}

// attach gives every attempt the body of the first. The SDK's later ones differ in their JSON-RPC
// id, which it does not look for in the answer.
func (rt *roundTripper) attach(req *http.Request, d *delivery) error {
	body, err := io.ReadAll(req.Body)
	if err = errors.Join(err, req.Body.Close()); err == nil && d.body == nil {
		d.body, err = rt.sign(req.Context(), d, body)
	}
	if err != nil {
		return err
	}
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(d.body)), nil }
	req.ContentLength = int64(len(d.body))
	req.Body, err = req.GetBody()
	return err
}

func (rt *roundTripper) sign(ctx context.Context, d *delivery, body []byte) ([]byte, error) {
	span := findMessage(body, rt.jsonRPC)
	if span.Empty() {
		return nil, errors.New("the request holds no message that can be signed")
	}
	issued, err := rt.envelopeFor(ctx, d, span.In(body))
	if err != nil {
		return nil, err
	}
	signed, err := envelope.Attach(span.In(body), rt.metadataKey, issued)
	if err != nil {
		return nil, err
	}
	return span.Replace(body, signed), nil
}

// findMessage locates the Message in a body that the SDK wrote.
func findMessage(body []byte, jsonRPC bool) wire.Span {
	r := wire.NewReader(body, wire.Unsigned)
	defer r.Close()
	seek := func(name string) bool {
		for isObject := r.Enter('{'); isObject && r.More(); r.Skip() {
			if string(r.Name()) == name {
				return true
			}
		}
		return false
	}
	if jsonRPC && !seek("params") || !seek("message") {
		return wire.Span{}
	}
	return r.Value()
}

// judge returns nil for an answer that the SDK may have: an echoed result, or an error that has
// nothing to do with the envelope.
func (rt *roundTripper) judge(req *http.Request, resp *http.Response) error {
	first, err := peek(resp, strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream"))
	if err != nil {
		return lost(req, err)
	}
	failure := readFailure(first)
	switch {
	case resp.StatusCode >= http.StatusBadGateway && resp.StatusCode <= http.StatusGatewayTimeout:
		// A proxy says 502 or 504 for a reply that it lost, so those are outages like 503.
		seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16)
		return &outage{cause: fmt.Sprintf("HTTP %d %q", resp.StatusCode, failure.message), retryAfter: time.Duration(seconds) * time.Second}
	case failure.refusal != nil:
		return failure.refusal
	case resp.StatusCode/100 != 2 || isOnlyError(first):
		return nil
	}
	return rt.checkEcho(resp.Header.Values(rt.header))
}
