// Package inbound decides which A2A requests reach an agent. It is the one implementation behind
// the Go middleware, the gRPC interceptors and the gate, and it imports no A2A SDK.
//
// It denies by default. A request passes only if no parser could find a Message in it, or if it has
// exactly one reading and the ledger authorized the Message of that reading.
package inbound

import "github.com/replay-ledger/ledgerd/internal/wire"

// Binding is the way in which a call travels.
type Binding string

// The bindings, as an Agent Card names them.
const (
	JSONRPC Binding = "JSONRPC"
	REST    Binding = "HTTP+JSON"
	GRPC    Binding = "GRPC"
)

// Kind is what a call asks for.
type Kind int

const (
	// Unknown is a request that was not recognised. Only observe mode lets one through.
	Unknown Kind = iota
	// Send carries a Message.
	Send
	// ReadTasks gets, lists, cancels or subscribes to tasks, so its answer holds the agent's outputs.
	ReadTasks
	// ReadCard asks for the Agent Card.
	ReadCard
	// ReadExtendedCard asks for the card that only authenticated callers see.
	ReadExtendedCard
	// ConfigurePush sets, reads or deletes a task's push notification settings.
	ConfigurePush
	// Other carries no Message, and is answered with none.
	Other
)

// The protocol versions, as the A2A-Version header spells them.
const (
	Version1  = "1.0"
	Version03 = "0.3"
)

// The spellings of the header that activates extensions.
const (
	ExtensionsHeader   = "A2A-Extensions"
	extensionsHeader03 = "X-A2A-Extensions"
	versionHeader      = "A2A-Version"
)

// Call is the one reading of a request.
type Call struct {
	Kind    Kind
	Binding Binding
	Version string
	Stream  bool
	// Message is set for a Send.
	Message Message

	// problem is why the request may not pass, whatever the ledger would say.
	problem *Refusal
	id      []byte // JSON-RPC's, as JSON
	push    bool   // the request asks for push notifications
	// wantsJSON is set when the client accepts a plain error in place of a stream.
	wantsJSON bool
	// activated holds the URIs under each spelling of the extensions header.
	activated map[string][]string
}

// Message is what a request says of its Message.
type Message struct {
	ID string
	// TaskID is the task that it continues.
	TaskID string

	references []string
	text       []byte
	labels     wire.Labels
}

// tasks lists the ids of all the tasks that the message names.
func (m *Message) tasks() []string {
	if m.TaskID == "" {
		return m.references
	}
	return append([]string{m.TaskID}, m.references...)
}

// Spends reports whether judging the call may spend an envelope.
func (c *Call) Spends() bool { return c.Kind == Send && c.problem == nil }

// Extensions lists the URIs that the request activated.
func (c *Call) Extensions() (uris []string) {
	return append(append(uris, c.activated[ExtensionsHeader]...), c.activated[extensionsHeader03]...)
}

// operation is what a JSON-RPC method, a gRPC method or a REST route stands for.
type operation struct {
	kind    Kind
	version string
	stream  bool
}

func (c *Call) is(op operation) { c.Kind, c.Version, c.Stream = op.kind, op.version, op.stream }

var methods = map[string]operation{
	"SendMessage":                      {Send, Version1, false},
	"SendStreamingMessage":             {Send, Version1, true},
	"GetTask":                          {ReadTasks, Version1, false},
	"ListTasks":                        {ReadTasks, Version1, false},
	"CancelTask":                       {ReadTasks, Version1, false},
	"SubscribeToTask":                  {ReadTasks, Version1, true},
	"GetExtendedAgentCard":             {ReadExtendedCard, Version1, false},
	"CreateTaskPushNotificationConfig": {ConfigurePush, Version1, false},
	"GetTaskPushNotificationConfig":    {ConfigurePush, Version1, false},
	"ListTaskPushNotificationConfigs":  {ConfigurePush, Version1, false},
	"DeleteTaskPushNotificationConfig": {ConfigurePush, Version1, false},

	"message/send":                        {Send, Version03, false},
	"message/stream":                      {Send, Version03, true},
	"tasks/get":                           {ReadTasks, Version03, false},
	"tasks/list":                          {ReadTasks, Version03, false},
	"tasks/cancel":                        {ReadTasks, Version03, false},
	"tasks/resubscribe":                   {ReadTasks, Version03, true},
	"agent/getAuthenticatedExtendedCard":  {ReadExtendedCard, Version03, false},
	"tasks/pushNotificationConfig/set":    {ConfigurePush, Version03, false},
	"tasks/pushNotificationConfig/get":    {ConfigurePush, Version03, false},
	"tasks/pushNotificationConfig/list":   {ConfigurePush, Version03, false},
	"tasks/pushNotificationConfig/delete": {ConfigurePush, Version03, false},
}
