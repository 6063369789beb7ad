package server

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"io"

	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/replay-ledger/ledgerd/internal/limit"
)

// Two bytes of a request can decode to an element of over a hundred, so both codecs measure the
// lists of a large request before they decode it. No list in the API may be longer than a batch.
const (
	maxListItems   = limit.BatchCalls
	smallBodyBytes = 8 << 10
)

var errLongList = &limit.Error{What: "the batch, or a list in the request,", Max: maxListItems, Unit: "items"}

// contents saves a copy of a body that Connect has already read.
func contents(body io.Reader) ([]byte, error) {
	if buffer, ok := body.(*bytes.Buffer); ok {
		return buffer.Next(buffer.Len()), nil
	}
	return io.ReadAll(body)
}

// strictJSON differs from Connect's own codec in two more ways. It refuses an unknown member, since
// a misspelt "purpose" would silently weaken a check. And it writes out false and empty members, so
// that "known": false is never left to be inferred.
type strictJSON struct{ *connectproto.JSONCodec }

func newStrictJSON() strictJSON {
	return strictJSON{&connectproto.JSONCodec{MarshalOptions: protojson.MarshalOptions{EmitDefaultValues: true}}}
}

func (strictJSON) UnmarshalRead(_ context.Context, body io.Reader, message any) error {
	data, err := contents(body)
	if err != nil {
		return err
	}
	if len(data) > smallBodyBytes && hasLongJSONList(data) {
		return errLongList
	}
	return protojson.Unmarshal(data, message.(proto.Message))
}

// hasLongJSONList leaves a syntax error for protojson to describe.
func hasLongJSONList(data []byte) bool {
	if bytes.Count(data, []byte{','}) < maxListItems {
		return false
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		if _, err := tokens.ReadToken(); err != nil {
			return false
		}
		if kind, length := tokens.StackIndex(tokens.StackDepth()); kind == '[' && length > maxListItems {
			return true
		}
	}
}

type boundedProto struct{ *connectproto.BinaryCodec }

func (boundedProto) UnmarshalRead(_ context.Context, body io.Reader, message any) error {
	data, err := contents(body)
	if err != nil {
		return err
	}
	m := message.(proto.Message)
	if len(data) > smallBodyBytes && hasLongProtoList(data, m.ProtoReflect().Descriptor()) {
		return errLongList
	}
	return proto.Unmarshal(data, m)
}

// hasLongProtoList recurses only as deep as the API's requests nest, since none contains itself.
func hasLongProtoList(data []byte, message protoreflect.MessageDescriptor) bool {
	if len(data) <= 2*maxListItems {
		return false
	}
	counts := map[protowire.Number]int{}
	for len(data) > 0 {
		number, wireType, size := protowire.ConsumeField(data)
		if size < 0 {
			return false
		}
		if counts[number]++; counts[number] > maxListItems || len(counts) > maxListItems {
			return true
		}
		if size > 2*maxListItems && wireType == protowire.BytesType {
			if field := message.Fields().ByNumber(number); field != nil && field.Message() != nil {
				_, _, tag := protowire.ConsumeTag(data)
				if inner, _ := protowire.ConsumeBytes(data[tag:]); hasLongProtoList(inner, field.Message()) {
					return true
				}
			}
		}
		data = data[size:]
	}
	return false
}
