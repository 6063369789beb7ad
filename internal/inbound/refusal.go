package inbound

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"net/http"
	"strconv"

	"github.com/replay-ledger/ledgerd/envelope"
)

// The outcomes that a receiver adds to the ledger's.
const (
	// RequestRefused is for a request that is no A2A call, or one that the agent would not take.
	RequestRefused = "request_refused"
	// LabelRefused is for a message with a label that the receiver does not accept.
	LabelRefused = "label_refused"
	// Unavailable is not a rejection: the same request may succeed later.
	Unavailable = "unavailable"
)

// ErrorDomain is the domain of an A2A error's google.rpc.ErrorInfo.
const ErrorDomain = "a2a-protocol.org"

// Code is an A2A error in each binding's terms.
type Code struct {
	JSONRPC int
	// Status is a google.rpc.Code by name, and Info the reason of an ErrorInfo.
	Status, Info string
}

var (
	invalidParams   = Code{-32602, "INVALID_ARGUMENT", "INVALID_PARAMS"}
	noSuchMethod    = Code{-32601, "UNIMPLEMENTED", "METHOD_NOT_FOUND"}
	noPush          = Code{-32003, "FAILED_PRECONDITION", "PUSH_NOTIFICATION_NOT_SUPPORTED"}
	noSuchOperation = Code{-32004, "FAILED_PRECONDITION", "UNSUPPORTED_OPERATION"}
	needsExtension  = Code{-32008, "FAILED_PRECONDITION", "EXTENSION_SUPPORT_REQUIRED"}
	wrongVersion    = Code{-32009, "FAILED_PRECONDITION", "VERSION_NOT_SUPPORTED"}
	outage          = Code{-32603, "UNAVAILABLE", "INTERNAL_ERROR"}
)

// Refusal is why a call did not pass.
type Refusal struct {
	Outcome, Reason, Detail string
	Code                    Code

	status int               // of HTTP
	more   map[string]string // the rest of the metadata
}

func (r *Refusal) Error() string {
	if r.Reason == "" {
		return r.Outcome + ": " + r.Detail
	}
	return fmt.Sprintf("%s (%s): %s", r.Outcome, r.Reason, r.Detail)
}

func rejection(outcome, reason, detail string) *Refusal {
	return &Refusal{Outcome: outcome, Reason: reason, Detail: detail, Code: invalidParams, status: http.StatusBadRequest}
}

func malformed(format string, args ...any) *Refusal {
	return rejection(string(envelope.EnvelopeRejected), string(envelope.Malformed), fmt.Sprintf(format, args...))
}

func unrecognised(status int, format string, args ...any) *Refusal {
	r := rejection(RequestRefused, "unrecognised", fmt.Sprintf(format, args...))
	r.status = status
	return r
}

func tooLarge(err error) *Refusal {
	r := rejection(RequestRefused, "too_large", err.Error())
	r.status = http.StatusRequestEntityTooLarge
	return r
}

func unsupported(code Code, format string, args ...any) *Refusal {
	r := rejection(RequestRefused, "unsupported", fmt.Sprintf(format, args...))
	r.Code = code
	return r
}

// Outage is the answer when the ledger or the agent, which the reason names, cannot be had.
func Outage(reason, detail string) *Refusal {
	return &Refusal{Outcome: Unavailable, Reason: reason, Detail: detail, Code: outage, status: http.StatusServiceUnavailable}
}

// BadReply is the answer when the agent had the request, and its reply cannot be passed on.
func BadReply(detail string) *Refusal {
	r := Outage("bad_reply", detail)
	r.status = http.StatusBadGateway
	return r
}

func (r *Refusal) set(name, value string) {
	if r.more == nil {
		r.more = map[string]string{}
	}
	if value != "" {
		r.more[name] = value
	}
}

func (r *Refusal) spentAt(position uint64, idempotencyKey string) {
	r.set("position", strconv.FormatUint(position, 10))
	r.set("idempotencyKey", idempotencyKey)
}

// After tells the sender that its envelope was spent all the same, if the verdict says so.
func (r *Refusal) After(v *Verdict) *Refusal {
	if v != nil && v.Authorized {
		r.spentAt(v.Position, v.IdempotencyKey)
	}
	return r
}

// Metadata is that of the refusal's ErrorInfo.
func (r *Refusal) Metadata() map[string]string {
	metadata := map[string]string{"outcome": r.Outcome, "reason": r.Reason, "detail": r.Detail}
	maps.Copy(metadata, r.more)
	return metadata
}

// Refuse answers an HTTP call in the form that its clients read.
func (c *Call) Refuse(w http.ResponseWriter, r *Refusal) {
	status, contentType, body := r.status, "application/json", c.ErrorJSON(r)
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	} else if c.id != nil && r.Code != outage {
		// JSON-RPC clients do not read the body of any other status, and 0.3's read a stream whatever comes.
		status = http.StatusOK
		if c.Stream && (c.Version == Version03 || !c.wantsJSON) {
			contentType, body = "text/event-stream", fmt.Appendf(nil, "data: %s\n\n", body)
		}
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(body) // if this fails, the client has gone
}

// ErrorJSON is a refusal as the body of an answer, or the data of an event.
func (c *Call) ErrorJSON(r *Refusal) []byte {
	type object = map[string]any
	metadata := r.Metadata()
	details := []any{object{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": r.Code.Info, "domain": ErrorDomain, "metadata": metadata}}
	var body object
	if c.Binding == JSONRPC {
		fault := object{"code": r.Code.JSONRPC, "message": r.Error(), "data": details}
		if c.Version == Version03 {
			fault["data"] = metadata
		}
		body = object{"jsonrpc": "2.0", "id": nil, "error": fault}
		if c.id != nil {
			body["id"] = jsontext.Value(c.id)
		}
	} else {
		body = object{"error": object{"code": r.status, "status": r.Code.Status, "message": r.Error(), "details": details}}
		if c.Version == Version03 {
			// 0.3 gave REST no error form. a2a-go reads that of 1.0, and @a2a-js/sdk a bare JSON-RPC error.
			body["code"], body["message"], body["data"] = r.Code.JSONRPC, r.Error(), metadata
		}
	}
	text, _ := json.Marshal(body, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // strings and numbers always encode
	return text
}
