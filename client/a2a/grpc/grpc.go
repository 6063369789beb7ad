// Package ledgergrpc protects the gRPC bindings of A2A 1.0 and 0.3. It is apart from package
// ledgera2a so that an agent that speaks only HTTP does not link gRPC.
//
// gRPC has no JSON on the wire, so the digest is that of the Message's ProtoJSON form, and a request
// with unknown fields is refused.
package ledgergrpc

import (
	"context"
	"strconv"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	ledgera2a "github.com/replay-ledger/ledgerd/client/a2a"
	"github.com/replay-ledger/ledgerd/internal/inbound"
)

// Protect returns the options for a server whose A2A service the receiver guards:
//
//	server := grpc.NewServer(ledgergrpc.Protect(receiver)...)
//
// The server's other services are left alone. Put them after the options that authenticate, since
// the envelope is spent before any later interceptor runs.
func Protect(receiver *ledgera2a.Receiver) []grpc.ServerOption {
	g := guard{(*inbound.Receiver)(receiver)}
	return []grpc.ServerOption{grpc.ChainUnaryInterceptor(g.unary), grpc.ChainStreamInterceptor(g.stream)}
}

type guard struct{ receiver *inbound.Receiver }

func (g guard) unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	verdict, err := g.judge(ctx, info.FullMethod, req)
	if err != nil {
		return nil, err
	}
	return next(inbound.WithVerdict(ctx, verdict), req)
}

func (g guard) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
	s := &guardedStream{ServerStream: stream, guard: g, method: info.FullMethod}
	s.ctx = inbound.WithVerdict(stream.Context(), &s.verdict)
	return next(server, s)
}

// guardedStream judges the request as the handler receives it. Later interceptors have taken the
// context by then, so the verdict is in it from the start, and empty.
type guardedStream struct {
	grpc.ServerStream
	guard   guard
	method  string
	ctx     context.Context
	verdict inbound.Verdict
}

func (s *guardedStream) Context() context.Context { return s.ctx }

func (s *guardedStream) RecvMsg(req any) error {
	if err := s.ServerStream.RecvMsg(req); err != nil {
		return err
	}
	verdict, err := s.guard.judge(s.ctx, s.method, req)
	if verdict != nil {
		s.verdict = *verdict
	}
	return err
}

func (g guard) judge(ctx context.Context, method string, req any) (*inbound.Verdict, error) {
	call := inbound.ReadGRPC(method, func(name string) []string { return metadata.ValueFromIncomingContext(ctx, name) }, req)
	decision := g.receiver.Judge(ctx, call)
	if len(decision.Echo) > 0 {
		echo := metadata.MD{}
		for name, uris := range decision.Echo {
			echo.Set(name, uris...)
		}
		// a2a-go echoes in the trailer, and a stream's sender needs it sooner. These fail only if
		// the client has gone.
		_, _ = grpc.SetHeader(ctx, echo), grpc.SetTrailer(ctx, echo)
	}
	if decision.Refusal != nil {
		return nil, asStatus(decision.Refusal)
	}
	return decision.Verdict, nil
}

func asStatus(refusal *inbound.Refusal) error {
	var code codes.Code
	if err := code.UnmarshalJSON([]byte(strconv.Quote(refusal.Code.Status))); err != nil {
		return err
	}
	detailed, err := status.New(code, refusal.Error()).WithDetails(&errdetails.ErrorInfo{
		Reason: refusal.Code.Info, Domain: inbound.ErrorDomain, Metadata: refusal.Metadata(),
	})
	if err != nil {
		return err
	}
	return detailed.Err()
}
