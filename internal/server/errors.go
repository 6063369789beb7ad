package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"connectrpc.com/connect"

	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/ledger"
)

func errorf(code connect.Code, format string, args ...any) *connect.Error {
	return connect.NewError(code, fmt.Errorf(format, args...))
}

// badRequest is the error for something wrong with what the caller sent.
func badRequest(err error) *connect.Error {
	if _, ok := errors.AsType[*limit.Error](err); ok {
		return connect.NewError(connect.CodeResourceExhausted, err)
	}
	return connect.NewError(connect.CodeInvalidArgument, err)
}

var resultCodes = map[fsm.Code]connect.Code{
	fsm.Stale:     connect.CodeAborted,
	fsm.NoTime:    connect.CodeUnavailable,
	fsm.Suspended: connect.CodeUnavailable,
	fsm.Full:      connect.CodeResourceExhausted,
	fsm.Invalid:   connect.CodeFailedPrecondition,
	fsm.NotFound:  connect.CodeNotFound,
	fsm.Exists:    connect.CodeAlreadyExists,
}

// resultError is nil for a verdict.
func resultError(result *fsm.Result) *connect.Error {
	if result.Code == fsm.Done || result.Code == fsm.Refused {
		return nil
	}
	return connect.NewError(resultCodes[result.Code], errors.New(result.Detail))
}

// coded gives an error its Connect code. The text of an unforeseen one goes to the log and not to
// the caller.
func coded(err error) *connect.Error {
	if known, ok := errors.AsType[*connect.Error](err); ok {
		return known
	}
	switch {
	case errors.Is(err, ledger.ErrUnavailable), errors.Is(err, fsm.ErrClosed):
		return connect.NewError(connect.CodeUnavailable, err)
	case errors.Is(err, context.Canceled):
		return connect.NewError(connect.CodeCanceled, err)
	case errors.Is(err, context.DeadlineExceeded):
		return connect.NewError(connect.CodeDeadlineExceeded, err)
	}
	slog.Error("a call failed", "error", err)
	return errorf(connect.CodeInternal, "the node could not answer; its log says why")
}

var errorWriter = connect.NewErrorWriter()

// writeError answers, in the request's own protocol, a request that reaches no Connect handler.
func writeError(w http.ResponseWriter, r *http.Request, err *connect.Error) {
	if err.Code() == connect.CodeUnauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	// If this fails, the client has gone.
	_ = errorWriter.Write(w, r, err)
}

// errorCodes passes every handler's error through coded.
type errorCodes struct{}

func (errorCodes) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, req connect.AnyRequest) (connect.AnyResponse, error) {
		resp, err := next(ctx, req)
		if err != nil {
			return nil, coded(err)
		}
		return resp, nil
	}
}

func (errorCodes) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		if err := next(ctx, conn); err != nil {
			return coded(err)
		}
		return nil
	}
}

func (errorCodes) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}
