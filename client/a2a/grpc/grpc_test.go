package ledgergrpc_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pb03 "github.com/a2aproject/a2a-go/a2apb"
	"github.com/a2aproject/a2a-go/v2/a2a"
	grpc03 "github.com/a2aproject/a2a-go/v2/a2agrpc/v0"
	grpc1 "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	pb1 "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	ledgera2a "github.com/replay-ledger/ledgerd/client/a2a"
	ledgergrpc "github.com/replay-ledger/ledgerd/client/a2a/grpc"
	it "github.com/replay-ledger/ledgerd/internal/inbound/inboundtest"
	"github.com/replay-ledger/ledgerd/ledgertest"
	"github.com/replay-ledger/ledgerd/taint"
)

// serve returns a connection to a server of both versions, and the count of its executor's runs.
func serve(t *testing.T, ledger *ledgertest.Ledger) (*grpc.ClientConn, *atomic.Int32) {
	receiver, err := ledgera2a.NewReceiver(t.Context(), ledgera2a.Config{
		Ledger: it.Connect(t, ledger, ledgertest.Recipient, 2*time.Second), Recipient: ledgertest.Recipient, Logger: it.Quiet,
	})
	it.Must(t, err)
	runs := new(atomic.Int32)
	handler := a2asrv.NewHandler(receiver.Executor(it.Script(func(ctx context.Context, _ *a2asrv.ExecutorContext, emit func(a2a.Event)) error {
		runs.Add(1)
		emit(it.Say("for " + ledgera2a.VerdictFrom(ctx).Caller))
		return nil
	})), a2asrv.WithLogger(it.Quiet))
	server := grpc.NewServer(ledgergrpc.Protect(receiver)...)
	grpc1.NewHandler(handler).RegisterWith(server)
	grpc03.NewHandler(handler).RegisterWith(server)
	healthpb.RegisterHealthServer(server, health.NewServer())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	it.Must(t, err)
	go server.Serve(listener) //nolint:errcheck // it ends when the server stops
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	it.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn, runs
}

// send returns the first answer as JSON, or else the error's code, outcome and reason; and the echo.
func send(t *testing.T, conn *grpc.ClientConn, form it.Form, message string, activate bool, change func(proto.Message)) (string, []string) {
	method, ctx := "/lf.a2a.v1.A2AService/", metadata.AppendToOutgoingContext(t.Context(), "a2a-version", "1.0")
	var req, plain, event proto.Message = new(pb1.SendMessageRequest), new(pb1.SendMessageResponse), new(pb1.StreamResponse)
	if form.Is03 {
		method, ctx = "/a2a.v1.A2AService/", t.Context()
		req, plain, event = new(pb03.SendMessageRequest), new(pb03.SendMessageResponse), new(pb03.StreamResponse)
	}
	name, answer := "SendMessage", plain
	if form.Stream {
		name, answer = "SendStreamingMessage", event
	}
	if activate {
		ctx = metadata.AppendToOutgoingContext(ctx, form.Header(), it.URI)
	}
	it.Must(t, protojson.Unmarshal([]byte(`{"message":`+message+`}`), req))
	if change != nil {
		change(req)
	}
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: form.Stream}, method+name)
	it.Must(t, err)
	it.Must(t, stream.SendMsg(req))
	it.Must(t, stream.CloseSend())
	err = stream.RecvMsg(answer)
	header, _ := stream.Header()
	echo := slices.Compact(header.Get(form.Header()))
	if err == nil {
		return protojson.Format(answer), echo
	}
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return fmt.Sprint(status.Code(err), " ", info.Metadata["outcome"], "/", info.Metadata["reason"]), echo
		}
	}
	return err.Error(), echo
}

func addUnknownField(req proto.Message) {
	fields := req.ProtoReflect().Descriptor().Fields()
	message := req.ProtoReflect().Get(fields.ByJSONName("message")).Message()
	message.SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 99, protowire.BytesType), "unsigned"))
}

func TestAMessageRunsOnceOverGRPC(t *testing.T) {
	ledger := ledgertest.New(t)
	conn, runs := serve(t, ledger)
	for _, form := range []it.Form{{}, {Stream: true}, {Is03: true}, {Is03: true, Stream: true}} {
		t.Run(strings.TrimPrefix(form.String(), "jsonrpc-"), func(t *testing.T) {
			signed := it.Form{}.Signed(ledger, t.Name(), it.Labelled(taint.PII)) // ProtoJSON, in both versions
			runs.Store(0)
			expect := func(message string, activate bool, change func(proto.Message), want string) {
				t.Helper()
				if got, _ := send(t, conn, form, message, activate, change); got != "InvalidArgument "+want {
					t.Errorf("got %s, want %s", got, want)
				}
			}
			expect(signed, false, nil, "extension_required/")
			expect(it.Form{}.Message("bare"), true, nil, "envelope_required/")
			expect(strings.Replace(signed, `"pay"`, `"pay more"`, 1), true, nil, "envelope_rejected/payload_mismatch")
			expect(signed, true, addUnknownField, "envelope_rejected/malformed")
			got, echo := send(t, conn, form, signed, true, nil)
			if !strings.Contains(got, "for "+ledgertest.Caller) || !strings.Contains(got, `"pii"`) || !slices.Equal(echo, []string{it.URI}) {
				t.Errorf("got %s with the echo %q", got, echo)
			}
			if expect(signed, true, nil, "envelope_rejected/replayed"); runs.Load() != 1 {
				t.Errorf("%d runs", runs.Load())
			}
		})
	}
}

func TestAnOutageStopsMessagesAndNothingElse(t *testing.T) {
	ledger := ledgertest.New(t)
	conn, runs := serve(t, ledger)
	ledger.Stop()
	var form it.Form
	if got, _ := send(t, conn, form, form.Signed(ledger, "m"), true, nil); got != "Unavailable unavailable/ledger" || runs.Load() != 0 {
		t.Errorf("got %s after %d runs", got, runs.Load())
	}
	_, err := healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{})
	it.Must(t, err)
	ctx := metadata.AppendToOutgoingContext(t.Context(), "a2a-version", "1.0")
	if _, err := pb1.NewA2AServiceClient(conn).GetTask(ctx, &pb1.GetTaskRequest{Id: "t"}); status.Code(err) != codes.NotFound {
		t.Errorf("GetTask gave %v", err)
	}
}
