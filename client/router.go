package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/replay-ledger/ledgerd/internal/rpc"
)

const (
	dialTimeout = time.Second
	// A node that is up answers within three seconds, if only to say that it has no leader.
	tryTimeout       = 4 * time.Second
	tryTimeoutPerMiB = time.Second
	// scanTimeout is for reads whose work has no such bound.
	scanTimeout = 2 * time.Minute

	firstPause = 10 * time.Millisecond
	longPause  = 250 * time.Millisecond
	seekEvery  = time.Second

	writeBufferBytes = 32 << 10
)

// router is Connect's HTTP client. It sends each request to a live node.
type router struct {
	transport *http.Transport
	nodes     []*url.URL
	bearer    []string
	timeout   time.Duration

	// current indexes the node in use, which is the leader once that is found.
	current atomic.Int32
	// sought is when the leader was last looked for.
	sought atomic.Pointer[time.Time]
}

// retryUntil is the context key of the time until which a write may be sent again. Only a write
// that carries attempt ids has one.
type retryUntil struct{}

func newRouter(cfg Config) (*router, error) {
	nodes, err := cfg.nodes()
	if err != nil {
		return nil, err
	}
	token, err := cfg.token()
	if err != nil {
		return nil, err
	}
	tlsConfig, err := cfg.tls()
	if err != nil {
		return nil, err
	}
	return &router{nodes: nodes, bearer: []string{"Bearer " + token}, timeout: cfg.Timeout, transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: tryTimeout,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     time.Minute,
		DisableCompression:  true,
		WriteBufferSize:     writeBufferBytes,
	}}, nil
}

// Do tries the nodes in turn until one answers or the time is up.
func (r *router) Do(req *http.Request) (*http.Response, error) {
	method := path.Base(req.URL.Path)
	deadline, repeatable := req.Context().Value(retryUntil{}).(time.Time)
	if !repeatable {
		deadline, repeatable = time.Now().Add(r.timeout), isRead(method)
	}
	if err := holdSmallBody(req); err != nil {
		return nil, err
	}
	pause := firstPause
	for tries := 1; ; tries++ {
		index := r.current.Load()
		resp, err := r.try(req, r.nodes[index], timeoutFor(method, req.ContentLength, tries))
		if err == nil && !isOutage(resp.StatusCode) {
			if resp.Header.Get("Ledger-Leader") == "" {
				r.seekLeader()
			}
			return resp, nil
		}
		if req.Context().Err() != nil {
			return resp, err
		}
		r.current.CompareAndSwap(index, (index+1)%int32(len(r.nodes)))
		roundDone := tries%len(r.nodes) == 0
		if !repeatable && !neverSent(err) || time.Until(deadline) < pause || roundDone && isMisconfigured(err) {
			return resp, unreachable(r.nodes[index], err)
		}
		if resp != nil {
			resp.Body.Close()
		}
		if roundDone {
			select {
			case <-time.After(pause/2 + rand.N(pause/2)):
			case <-req.Context().Done():
			}
			pause = min(2*pause, longPause)
		}
	}
}

// holdSmallBody lets a request go out in one write. net/http sends the headers ahead of any body
// that is not one of the standard library's own in-memory readers.
func holdSmallBody(req *http.Request) error {
	if req.GetBody == nil || req.ContentLength <= 0 || req.ContentLength > writeBufferBytes {
		return nil
	}
	body := make([]byte, req.ContentLength)
	_, err := io.ReadFull(req.Body, body)
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	return err
}

func (r *router) try(req *http.Request, node *url.URL, timeout time.Duration) (resp *http.Response, err error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	req = req.WithContext(ctx)
	req.URL = &url.URL{Scheme: node.Scheme, Host: node.Host, Path: node.Path + req.URL.Path}
	req.Host, req.Header = node.Host, req.Header.Clone()
	req.Header["Authorization"] = r.bearer
	if req.GetBody != nil {
		if req.Body, err = req.GetBody(); err != nil {
			cancel(nil)
			return nil, err
		}
	}
	stalled := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("no answer within %s", timeout)) })
	body := &watchedBody{stalled: stalled, timeout: timeout, cancel: cancel}
	if resp, err = r.transport.RoundTrip(req); err != nil {
		body.release()
		return nil, err
	}
	body.ReadCloser, resp.Body = resp.Body, body
	// This is how net/http answers plain text on a TLS port. Its explanation is often lost to a reset.
	if node.Scheme == "http" && resp.Proto == "HTTP/1.0" && resp.StatusCode == http.StatusBadRequest {
		body.Close()
		return nil, errWantsTLS
	}
	if rpc.NeverRead(resp) {
		body.Close()
		return nil, rpc.ErrNeverRead
	}
	// An answer that breaks off can be asked for again only if none of it has been handed on.
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "application/connect+") {
		defer body.Close()
		var whole bytes.Buffer
		whole.Grow(int(min(max(resp.ContentLength, 0), 1<<20)) + bytes.MinRead)
		if _, err := whole.ReadFrom(body); err != nil {
			return nil, err
		}
		resp.Body = io.NopCloser(&whole)
	}
	return resp, nil
}

// watchedBody gives up on a node that stops sending. The time between reads is the caller's own.
type watchedBody struct {
	io.ReadCloser
	stalled *time.Timer
	timeout time.Duration
	cancel  context.CancelCauseFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.stalled.Reset(b.timeout)
	defer b.stalled.Stop()
	return b.ReadCloser.Read(p)
}

func (b *watchedBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

func (b *watchedBody) release() {
	b.stalled.Stop()
	b.cancel(nil)
}

// seekLeader looks for the leader in the background, so that no call waits on a node that is down.
func (r *router) seekLeader() {
	last := r.sought.Load()
	if len(r.nodes) == 1 || last != nil && time.Since(*last) < seekEvery || !r.sought.CompareAndSwap(last, new(time.Now())) {
		return
	}
	for index, node := range r.nodes {
		go func() {
			probe := &http.Request{Method: http.MethodGet, URL: &url.URL{Path: "/readyz"}, Header: http.Header{}}
			if resp, err := r.try(probe, node, seekEvery); err == nil {
				resp.Body.Close()
				if resp.Header.Get("Ledger-Leader") != "" {
					r.current.Store(int32(index))
				}
			}
		}()
	}
}

func isRead(method string) bool {
	return strings.HasPrefix(method, "Get") || strings.HasPrefix(method, "List") || method == "Export" || method == "Backup"
}

func timeoutFor(method string, bodyBytes int64, try int) time.Duration {
	switch method {
	case "Backup":
		return time.Hour // the node reads its whole state first
	case "Export", "ListRecords", "GetLineage", "GetBundle":
		return scanTimeout
	case "GetProvenance":
		// It is quick unless the subject has a great many ancestors, so first suspect the node.
		if try > 1 {
			return scanTimeout
		}
	case "ApplyPolicy", "Resume", "Fence", "RemoveNode", "CreateToken", "RevokeToken", "CreateInvite":
		return 4 * tryTimeout // several commits in a row
	}
	return tryTimeout + time.Duration(max(bodyBytes, 0)>>20)*tryTimeoutPerMiB
}

// isOutage covers a node's own "unavailable", and a proxy's in front of one.
func isOutage(status int) bool {
	return status == http.StatusServiceUnavailable || status == http.StatusBadGateway
}

func neverSent(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial" || errors.Is(err, rpc.ErrNeverRead) || isMisconfigured(err)
}

var errWantsTLS = errors.New("the node speaks TLS, so its address must begin with https://")

// isMisconfigured covers what no wait would cure.
func isMisconfigured(err error) bool {
	return isUntrusted(err) || errors.Is(err, errWantsTLS)
}

func isUntrusted(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}

// unreachable is nil if the node answered, since its answer says what is wrong.
func unreachable(node *url.URL, err error) error {
	switch {
	case err == nil:
		return nil
	case isUntrusted(err):
		err = fmt.Errorf("%w; set LEDGER_CA to the cluster's ca.pem", err)
	}
	return rpc.Error(connect.CodeUnavailable, fmt.Errorf("cannot reach the ledger at %s: %w", node, err))
}
