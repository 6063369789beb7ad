package sender

import (
	"bytes"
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
	return resp, nil
}

// lost makes an outage of a connection that failed under a message, unless the caller gave up.
func lost(req *http.Request, err error) error {
	if ctx := req.Context(); deliveryIn(ctx) == nil || ctx.Err() != nil {
		return err
	}
	return &outage{cause: err.Error()}
}

func (rt *roundTripper) attach(req *http.Request, d *delivery) error {
	body, err := io.ReadAll(req.Body)
	if err := errors.Join(err, req.Body.Close()); err != nil {
		return err
	}
	span := findMessage(body, rt.jsonRPC)
	if span.Empty() {
		return errors.New("the request holds no message that can be signed")
	}
	issued, err := rt.envelopeFor(req.Context(), d, span.In(body))
	if err != nil {
		return err
	}
	signed, err := envelope.Attach(span.In(body), rt.metadataKey, issued)
	if err != nil {
		return err
	}
	body = span.Replace(body, signed)
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	req.ContentLength = int64(len(body))
	req.Body, err = req.GetBody()
	return err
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
	case resp.StatusCode == http.StatusServiceUnavailable:
		seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16)
		return &outage{cause: fmt.Sprintf("HTTP 503 %q", failure.message), retryAfter: time.Duration(seconds) * time.Second}
	case failure.refusal != nil:
		return failure.refusal
	case resp.StatusCode/100 != 2 || isOnlyError(first):
		return nil
	}
	return rt.checkEcho(resp.Header.Values(rt.header))
}
