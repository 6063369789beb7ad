package server

import (
	"bytes"
	"context"
	"encoding/json/jsontext"

	"connectrpc.com/connect"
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

// Connect would answer any error of a codec with invalid_argument, and this is a limit. So the codec
// leaves the request empty but for this unknown field, and checkLists gives the answer.
var longListMark = protowire.AppendVarint(protowire.AppendTag(nil, protowire.MaxValidNumber, protowire.VarintType), 1)

func markLongList(message any) error {
	message.(proto.Message).ProtoReflect().SetUnknown(longListMark)
	return nil
}

func checkLists(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, req connect.AnyRequest) (connect.AnyResponse, error) {
		if bytes.Equal(req.Any().(proto.Message).ProtoReflect().GetUnknown(), longListMark) {
			return nil, badRequest(&limit.Error{What: "the batch, or a list in the request,", Max: maxListItems, Unit: "items"})
		}
		return next(ctx, req)
	}
}

// strictJSON differs from Connect's own codec in two more ways. It refuses an unknown member, since
// a misspelt "purpose" would silently weaken a check. And it writes out false and empty members, so
// that "known": false is never left to be inferred.
type strictJSON struct{ name string }

func (c strictJSON) Name() string { return c.name }

func (strictJSON) Marshal(message any) ([]byte, error) {
	return protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message.(proto.Message))
}

func (strictJSON) Unmarshal(data []byte, message any) error {
	if len(data) > smallBodyBytes && hasLongJSONList(data) {
		return markLongList(message)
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

type boundedProto struct{}

func (boundedProto) Name() string { return "proto" }

func (c boundedProto) Marshal(message any) ([]byte, error) { return c.MarshalAppend(nil, message) }

// MarshalAppend lets Connect use its pool of buffers.
func (boundedProto) MarshalAppend(to []byte, message any) ([]byte, error) {
	return proto.MarshalOptions{}.MarshalAppend(to, message.(proto.Message))
}

func (boundedProto) Unmarshal(data []byte, message any) error {
	m := message.(proto.Message)
	if len(data) > smallBodyBytes && hasLongProtoList(data, m.ProtoReflect().Descriptor()) {
		return markLongList(message)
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
