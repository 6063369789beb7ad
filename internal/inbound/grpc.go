package inbound

import (
	"net/http"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
)

var services = map[string]string{"lf.a2a.v1.A2AService": Version1, "a2a.v1.A2AService": Version03}

// renamed gives today's names for the gRPC methods of 0.3.
var renamed = map[string]string{
	"TaskSubscription":               "SubscribeToTask",
	"GetAgentCard":                   "GetExtendedAgentCard",
	"ListTaskPushNotificationConfig": "ListTaskPushNotificationConfigs",
}

// ReadGRPC classifies a gRPC call, given its full method name, its metadata and its request. The
// server's other services, such as health, carry no Message.
func ReadGRPC(fullMethod string, metadata func(name string) []string, request any) *Call {
	c := &Call{Binding: GRPC}
	c.activated = listExtensions(metadata)
	service, method, _ := strings.Cut(strings.TrimPrefix(fullMethod, "/"), "/")
	if !strings.HasSuffix(service, "A2AService") {
		c.Kind = Other
		return c
	}
	if current, ok := renamed[method]; ok {
		method = current
	}
	op := methods[method]
	if op.version = services[service]; op.kind == Unknown || op.version == "" {
		c.problem = unsupported(noSuchMethod, "the method is not one of A2A 1.0 or 0.3")
	} else if c.is(op); op.kind == Send {
		c.problem = c.readProto(request, metadata(versionHeader))
	}
	return c
}

func (c *Call) readProto(request any, versions []string) *Refusal {
	message, ok := request.(proto.Message)
	if !ok {
		return unrecognised(http.StatusBadRequest, "the request is not a protocol buffer")
	}
	if hasUnknownFields(message) {
		return malformed("the request has a field that this server does not know, which no digest could cover")
	}
	body, err := protojson.Marshal(message)
	if err != nil {
		return malformed("the request has no ProtoJSON form")
	}
	p := newParser(body)
	p.sendRequest(c)
	if problem := p.close(); problem != nil {
		return problem
	}
	if problem := p.checkSend(c); problem != nil {
		return problem
	}
	if c.Version == Version1 && (len(versions) == 0 || versions[0] != Version1) {
		return unsupported(wrongVersion, "a call to the A2A 1.0 service needs the metadata a2a-version: 1.0")
	}
	return c.checkVersion(versions)
}

func hasUnknownFields(m proto.Message) (found bool) {
	// The walk fails only with an error that the function gives it.
	_ = protorange.Range(m.ProtoReflect(), func(path protopath.Values) error {
		if inner, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok && len(inner.GetUnknown()) > 0 {
			found = true
			return protorange.Terminate
		}
		return nil
	})
	return found
}
