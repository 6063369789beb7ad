package server

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/replay-ledger/ledgerd/internal/limit"
)

const (
	maxRequests = 4096
	// The bodies of all requests share maxBodyBytes. The first freeBodyBytes of each do not count,
	// so that a few large requests cannot keep out the small ones.
	maxBodyBytes  = 64 << 20
	freeBodyBytes = 16 << 10
	// writeTimeout drops a client that does not read its answer.
	writeTimeout = 30 * time.Second
)

// admission counts what the requests in hand are holding.
type admission struct {
	requests, bodyBytes atomic.Int64
}

func overloaded() *connect.Error {
	return connect.Errorf(connect.CodeUnavailable, "this node is overloaded; try again shortly")
}

// guard admits and authenticates a request before any of its body is read.
func (s *Server) guard(next http.Handler, bodyLimit int) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w = patientWriter{w, http.NewResponseController(w)}
		body := &meteredBody{ReadCloser: r.Body, admission: &s.admission, limit: bodyLimit}
		defer body.release()
		defer s.admission.requests.Add(-1)
		ctx, err := s.admit(r, body)
		if err != nil {
			s.metrics.fail("any", err.Code(), 1)
			writeError(w, r, err)
			return
		}
		s.hintLeader(w)
		r = r.WithContext(ctx)
		r.Body = body
		next.ServeHTTP(w, r)
	})
}

func (s *Server) admit(r *http.Request, body *meteredBody) (context.Context, *connect.Error) {
	if s.admission.requests.Add(1) > maxRequests {
		return nil, overloaded()
	}
	ctx, err := s.authenticate(r)
	switch {
	case err != nil:
		return nil, coded(err)
	case r.ContentLength > int64(body.limit):
		return nil, body.tooLarge()
	case r.ContentLength > freeBodyBytes && s.admission.bodyBytes.Load()+r.ContentLength > maxBodyBytes:
		return nil, overloaded()
	}
	return ctx, nil
}

// meteredBody charges for a body as it arrives, so a slow sender holds only what it has sent.
type meteredBody struct {
	io.ReadCloser
	admission     *admission
	limit         int
	read, charged int
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.read += n; b.read > b.limit {
		return 0, b.tooLarge()
	}
	if due := b.read - freeBodyBytes - b.charged; due > 0 {
		b.charged += due
		if b.admission.bodyBytes.Add(int64(due)) > maxBodyBytes {
			return 0, overloaded()
		}
	}
	return n, err
}

func (b *meteredBody) tooLarge() *connect.Error {
	return badRequest(&limit.Error{What: "the request", Max: b.limit, Unit: "bytes"})
}

func (b *meteredBody) release() { b.admission.bodyBytes.Add(-int64(b.charged)) }

// patientWriter gives each write its own deadline, so a stream may run long and a stall may not.
type patientWriter struct {
	http.ResponseWriter
	control *http.ResponseController
}

func (w patientWriter) Write(p []byte) (int, error) {
	if err := w.control.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(p)
}

// Flush leaves an error for the next Write to find.
func (w patientWriter) Flush() { _ = w.control.Flush() }

func (w patientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
