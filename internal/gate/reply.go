package gate

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"

	"github.com/replay-ledger/ledgerd/internal/wire"
	"github.com/replay-ledger/ledgerd/taint"
)

var byteOrderMark = []byte("\ufeff")

// A reply is the JSON of an answer or of one event, and what a single pass over it found. The same
// pass reads every binding and version, since their objects differ only in how they are wrapped.
type reply struct {
	text []byte
	// items are the outermost messages, tasks and updates.
	items []*object
	// misshapen is set if some metadata is not an object, so that no label could go into it.
	misshapen bool
}

type kind int

const (
	wrapper kind = iota // or not yet known
	message
	artifact
	task
	update
)

// An object is something that carries labels.
type object struct {
	kind kind
	// id is that of a message, an artifact or a task, and taskID is the task that it names.
	id, taskID string
	fromUser   bool
	appends    bool
	text       []byte
	// inner are the messages and artifacts of a task or an update.
	inner []*object

	// own are the labels that the agent put on it and on its parts.
	own wire.Labels
	// labels are those that it leaves with. They go into each of the slots.
	labels []string
	slots  []slot
}

// A slot is where a dataTaint value is, or where one would go with what must surround it.
type slot struct {
	wire.Span
	before, after string
}

func readReply(text []byte) (*reply, error) {
	r := &reply{text: text}
	in := wire.NewReader(text, wire.Unsigned)
	r.items = r.objects(in, wrapper)
	if err := in.Close(); err != nil {
		return nil, fmt.Errorf("the reply: %w", err)
	}
	if r.misshapen {
		return nil, errors.New("the reply has metadata that is not an object")
	}
	return r, nil
}

// objects reads a value that is an object of this kind, or a list of them.
func (r *reply) objects(in *wire.Reader, k kind) (found []*object) {
	if in.Kind() == '[' {
		for in.Enter('['); in.More(); {
			found = append(found, r.objects(in, k)...)
		}
		return found
	}
	start := in.Start()
	if !in.Enter('{') {
		return nil
	}
	o := &object{kind: k}
	opened := in.End()
	var names members
	for in.More() {
		names.any = true
		r.member(in, o, &names)
	}
	if o.settle(names); o.kind == wrapper {
		return o.inner
	}
	if o.slots == nil {
		o.slots = []slot{insertion(opened, `"metadata":{"dataTaint":`, "}", names.any)}
	}
	o.text = r.text[start:max(start, in.End())]
	return []*object{o}
}

// members are the facts about an object that count only once all of it has been read.
type members struct {
	any, status, parts        bool
	id, messageID, artifactID string
}

// member reads names as leniently as any client would: in any case, and in snake_case too.
func (r *reply) member(in *wire.Reader, o *object, names *members) {
	var scratch [24]byte
	name := in.Name()
	switch string(fold(scratch[:0], name)) {
	case "metadata":
		r.metadata(in, o)
	case "id":
		names.id = text(in)
	case "messageid":
		names.messageID = text(in)
	case "artifactid":
		names.artifactID = text(in)
	case "taskid":
		o.taskID = text(in)
	case "role":
		role := text(in)
		o.fromUser = role == "ROLE_USER" || role == "user"
	case "append":
		o.appends = in.Kind() == 't'
		in.Skip()
	case "parts", "content":
		names.parts = true
		o.own.Object(in)
	case "status":
		names.status = in.Kind() == '{'
		o.inner = append(o.inner, r.objects(in, wrapper)...)
	case "result":
		o.inner = append(o.inner, r.objects(in, wrapper)...)
	case "message", "msg", "update", "history":
		o.inner = append(o.inner, r.objects(in, message)...)
	case "artifact", "artifacts":
		o.inner = append(o.inner, r.objects(in, artifact)...)
	case "task", "tasks":
		o.inner = append(o.inner, r.objects(in, task)...)
	case "statusupdate", "artifactupdate":
		o.inner = append(o.inner, r.objects(in, update)...)
	default:
		in.Skip()
	}
}

// settle works out what a bare object is from its members, as in A2A 0.3 and in 1.0's GetTask.
func (o *object) settle(names members) {
	if o.kind == wrapper {
		switch {
		case names.parts || names.messageID != "":
			o.kind = message
		case o.taskID != "" && (names.status || len(o.inner) > 0):
			o.kind = update
		case names.status:
			o.kind = task
		}
	}
	switch o.kind {
	case message:
		o.id = names.messageID
	case artifact:
		o.id = names.artifactID
	case task:
		o.id, o.taskID = names.id, names.id
	}
}

func (r *reply) metadata(in *wire.Reader, o *object) {
	if kind := in.Kind(); kind != '{' {
		r.misshapen = r.misshapen || kind != 'n'
		o.slots = append(o.slots, slot{in.Value(), `{"dataTaint":`, "}"})
		return
	}
	in.Enter('{')
	opened, hasEntries, hasTaint := in.End(), false, false
	for in.More() {
		name := in.Name()
		start := in.Start()
		o.own.Entry(in, name)
		if hasEntries = true; wire.IsTaintKey(name) {
			o.slots = append(o.slots, slot{Start: start, End: in.End()})
			hasTaint = hasTaint || string(name) == taint.MetadataKey
		}
	}
	if !hasTaint {
		o.slots = append(o.slots, insertion(opened, `"dataTaint":`, "", hasEntries))
	}
}

// insertion is the slot for a new first member of an object.
func insertion(at int, before, after string, hasMembers bool) slot {
	if hasMembers {
		after += ","
	}
	return slot{wire.Span{Start: at, End: at}, before, after}
}

func text(in *wire.Reader) string {
	value, _ := in.Text()
	return string(value)
}

func fold(to, name []byte) []byte {
	for _, b := range name {
		switch {
		case b >= 0x80:
			return bytes.ReplaceAll(bytes.ToLower(bytes.ToUpper(name)), []byte("_"), nil)
		case 'A' <= b && b <= 'Z':
			to = append(to, b+'a'-'A')
		case b != '_':
			to = append(to, b)
		}
	}
	return to
}

// walk visits an object's contents, and then the object.
func (o *object) walk(visit func(*object)) {
	for _, inner := range o.inner {
		inner.walk(visit)
	}
	visit(o)
}

// labelled returns the text with each object's labels in it. No other byte changes.
func (r *reply) labelled() []byte {
	type edit struct {
		slot
		labels []string
	}
	var edits []edit
	for _, item := range r.items {
		item.walk(func(o *object) {
			for _, s := range o.slots {
				if len(o.labels) > 0 {
					edits = append(edits, edit{s, o.labels})
				}
			}
		})
	}
	if edits == nil {
		return r.text
	}
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(a.Start, b.Start) })
	out, done := make([]byte, 0, len(r.text)+128*len(edits)), 0
	for _, e := range edits {
		out = append(append(out, r.text[done:e.Start]...), e.before...)
		out = append(out, `{"labels":[`...)
		for _, label := range e.labels {
			out, _ = jsontext.AppendQuote(out, label) // labels are valid UTF-8
			out = append(out, ',')
		}
		out = append(append(out[:len(out)-1], "]}"...), e.after...)
		done = e.End
	}
	return append(out, r.text[done:]...)
}
