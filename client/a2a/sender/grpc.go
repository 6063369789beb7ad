package sender

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/replay-ledger/ledgerd/envelope"
)

// GRPC returns the client option for A2A 1.0 over gRPC, in place of a2agrpc.WithGRPCTransport. It
// is apart from [Sender.Options] because gRPC has no default credentials.
func (s Sender) GRPC(options ...grpc.DialOption) a2aclient.FactoryOption {
	return s.option(a2a.Version, a2a.TransportProtocolGRPC, func(t *terms, target string) (a2aclient.Transport, error) {
		// Ours come last, so that no interceptor changes a message after it is signed.
		conn, err := grpc.NewClient(target, append(slices.Clone(options),
			grpc.WithChainUnaryInterceptor(t.interceptUnary), grpc.WithChainStreamInterceptor(t.interceptStream))...)
		if err != nil {
			return nil, err
		}
		return a2agrpc.NewGRPCTransport(conn), nil
	})
}

func (t *terms) activate(ctx context.Context) context.Context {
	if sent, _ := metadata.FromOutgoingContext(ctx); envelope.Activated(sent.Get(t.header), t.uri) {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, t.header, t.uri)
}

func (t *terms) interceptUnary(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if deliveryIn(ctx) == nil {
		return invoke(t.activate(ctx), method, req, reply, cc, options...)
	}
	if err := t.attachProto(ctx, req); err != nil {
		return err
	}
	var header metadata.MD
	if err := invoke(t.activate(ctx), method, req, reply, cc, append(options, grpc.Header(&header))...); err != nil {
		return fromStatus(err)
	}
	return t.checkEcho(header.Get(t.header))
}

func (t *terms) interceptStream(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := open(t.activate(ctx), desc, cc, method, options...)
	switch {
	case deliveryIn(ctx) == nil:
		return stream, err
	case err != nil:
		return nil, fromStatus(err)
	}
	return &signedStream{ClientStream: stream, terms: t, ctx: ctx}, nil
}

type signedStream struct {
	grpc.ClientStream
	terms  *terms
	ctx    context.Context
	judged bool
}

func (s *signedStream) SendMsg(req any) error {
	if err := s.terms.attachProto(s.ctx, req); err != nil {
		return err
	}
	return s.ClientStream.SendMsg(req)
}

func (s *signedStream) RecvMsg(event any) error {
	err := s.ClientStream.RecvMsg(event)
	if s.judged {
		return err
	}
	s.judged = true
	if err != nil && !errors.Is(err, io.EOF) {
		return fromStatus(err)
	}
	header, _ := s.Header() // without one there is no echo
	if missing := s.terms.checkEcho(header.Get(s.terms.header)); missing != nil {
		return missing
	}
	return err
}

// attachProto signs the Message's ProtoJSON form. It changes the request, which the SDK makes anew
// for each attempt.
func (t *terms) attachProto(ctx context.Context, req any) error {
	send, _ := req.(*a2apb.SendMessageRequest)
	message := send.GetMessage()
	text, err := protojson.Marshal(message)
	if err != nil {
		return err
	}
	issued, err := t.envelopeFor(ctx, deliveryIn(ctx), text)
	if err != nil {
		return err
	}
	value := new(structpb.Value)
	if err := protojson.Unmarshal(issued, value); err != nil {
		return err
	}
	if message.GetMetadata().GetFields() == nil {
		message.Metadata = &structpb.Struct{Fields: map[string]*structpb.Value{}}
	}
	message.Metadata.Fields[t.metadataKey] = value
	return nil
}

func fromStatus(err error) error {
	s := status.Convert(err)
	if s.Code() == codes.Unavailable {
		return &outage{cause: strconv.Quote(s.Message())}
	}
	for _, detail := range s.Details() {
		info, _ := detail.(*errdetails.ErrorInfo)
		if refusal := readRefusal(info.GetMetadata()); refusal != nil {
			return refusal
		}
	}
	return err
}
