package server

import (
	"bytes"
	"testing"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

func batchWithParents(n int) *ledgerv1.RecordBatchRequest {
	call := new(ledgerv1.RecordRequest)
	for range n {
		call.Parents = append(call.Parents, &ledgerv1.Subject{MessageId: "a-parent"})
	}
	return &ledgerv1.RecordBatchRequest{Calls: []*ledgerv1.RecordRequest{{}, call}}
}

func TestALongListIsFoundBeforeItIsDecoded(t *testing.T) {
	for parents, want := range map[int]bool{maxListItems: false, maxListItems + 1: true} {
		req := batchWithParents(parents)
		binary, _ := proto.Marshal(req)
		text, _ := protojson.Marshal(req)
		if hasLongProtoList(binary, req.ProtoReflect().Descriptor()) != want || hasLongJSONList(text) != want {
			t.Errorf("%d parents: want %t from both codecs", parents, want)
		}
	}
}

func FuzzCodecs(f *testing.F) {
	binary, _ := proto.Marshal(batchWithParents(maxListItems))
	text, _ := protojson.Marshal(batchWithParents(maxListItems))
	f.Add(binary)
	f.Add(text)
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, codec := range []connect.Codec{boundedProto{}, strictJSON{}} {
			req := new(ledgerv1.RecordBatchRequest)
			if codec.UnmarshalRead(t.Context(), bytes.NewReader(data), req) == nil && len(data) > smallBodyBytes && len(req.Calls) > maxListItems {
				t.Fatalf("decoded %d calls", len(req.Calls))
			}
		}
	})
}
