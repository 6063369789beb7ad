package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/rpc"
	"github.com/replay-ledger/ledgerd/ledger"
)

// badRequest is the error for something wrong with what the caller sent.
func badRequest(err error) *connect.Error {
	if _, ok := errors.AsType[*limit.Error](err); ok {
		return rpc.Error(connect.CodeResourceExhausted, err)
	}
	return rpc.Error(connect.CodeInvalidArgument, err)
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
	return connect.NewError(resultCodes[result.Code], result.Detail)
}

// coded gives an error its Connect code. The text of an unforeseen one goes to the log and not to
// the caller.
func coded(err error) *connect.Error {
	// Connect calls any error of a codec invalid_argument, and this one is a limit.
	if errors.Is(err, errLongList) {
		return badRequest(errLongList)
	}
	if known, ok := errors.AsType[*connect.Error](err); ok {
		return known
	}
	switch {
	case errors.Is(err, ledger.ErrUnavailable), errors.Is(err, fsm.ErrClosed):
		return rpc.Error(connect.CodeUnavailable, err)
	case errors.Is(err, context.Canceled):
		return rpc.Error(connect.CodeCanceled, err)
	case errors.Is(err, context.DeadlineExceeded):
		return rpc.Error(connect.CodeDeadlineExceeded, err)
	}
	slog.Error("a call failed", "error", err)
	return connect.Errorf(connect.CodeInternal, "the node could not answer; its log says why")
}

var errorWriter = connecthttp.NewErrorWriter()

// writeError answers, in the request's own protocol, a request that reaches no Connect handler.
func writeError(w http.ResponseWriter, r *http.Request, err *connect.Error) {
	if err.Code() == connect.CodeUnauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	// If this fails, the client has gone.
	_ = errorWriter.Write(w, r, err)
}

// errorCodes passes every handler's error through coded.
func errorCodes(next connect.ServerFunc) connect.ServerFunc {
	return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
		if err := next(ctx, spec, stream); err != nil {
			return coded(err)
		}
		return nil
	}
}
