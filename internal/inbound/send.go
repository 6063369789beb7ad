package inbound

import (
	"net/url"

	"github.com/replay-ledger/ledgerd/internal/limit"
)

// No signature covers what surrounds the Message, so a fault there must be found before the envelope
// is spent: the sender can mend it and send the same Message again. The members are those of 1.0 and
// of both forms of 0.3.
var (
	sendMembers = map[string]*shape{"message": nil, "configuration": nil, "tenant": text, "metadata": anyObject}

	configurationMembers = map[string]*shape{
		"acceptedOutputModes": texts, "historyLength": count, "blocking": flag, "returnImmediately": flag,
		"taskPushNotificationConfig": nil, "pushNotificationConfig": nil, "pushNotification": nil,
	}
	pushMembers = map[string]*shape{
		"url": text, "id": text, "token": text, "taskId": text, "tenant": text,
		"authentication": {kind: '{', members: map[string]*shape{"scheme": text, "schemes": texts, "credentials": text}},
	}
)

// A Message and its parts may have members of their own, which are signed like the rest. But another
// spelling of one of these would show the agent something other than what the ledger recorded.
var (
	messageNames = []string{"messageId", "taskId", "contextId", "referenceTaskIds", "role", "parts", "content", "extensions", "metadata"}
	partNames    = []string{"kind", "text", "raw", "url", "data", "file", "filename", "mediaType", "metadata"}
)

// messageFacts are what can be judged only once the call's version is known.
type messageFacts struct {
	hasRole, hasParts, hasContent bool
	parts                         int
	// Some part has no kind, holds a 0.3 file, or holds what 1.0 has in its place.
	kindless, file03, file1 bool
}

func (p *parser) sendRequest(c *Call) {
	for ok := p.enter("the request", '{'); ok && p.More(); {
		switch name := string(p.Name()); name {
		case "message":
			start := p.Start()
			p.message(&c.Message)
			c.Message.text = p.body[start:max(start, p.End())]
		case "configuration":
			p.configuration(c)
		default:
			p.member("the request", name, sendMembers)
		}
	}
}

func (p *parser) configuration(c *Call) {
	for ok := p.enter("configuration", '{'); ok && p.More(); {
		name := string(p.Name())
		if s, known := configurationMembers[name]; !known || s != nil {
			p.member("configuration", name, configurationMembers)
		} else if p.enter(name, '{') {
			c.push = true
			p.pushConfig(name)
		}
	}
}

func (p *parser) pushConfig(what string) {
	var address string
	for p.More() {
		if name := string(p.Name()); name == "url" {
			address = p.text(name)
		} else {
			p.member(what, name, pushMembers)
		}
	}
	if _, err := url.ParseRequestURI(address); err != nil {
		p.complain("%s needs a url", what)
	}
}

func (p *parser) message(m *Message) {
	for ok := p.enter("the message", '{'); ok && p.More(); {
		switch name := p.Name(); string(name) {
		case "messageId":
			m.ID = p.text("messageId")
		case "taskId":
			m.TaskID = p.text("taskId")
		case "contextId":
			p.value("contextId", text)
		case "extensions":
			p.value("extensions", texts)
		case "role":
			role := p.text("role")
			p.hasRole = role == "ROLE_USER" || role == "ROLE_AGENT" || role == "user" || role == "agent"
		case "referenceTaskIds":
			for ok := p.enter("referenceTaskIds", '['); ok && p.More(); {
				m.references = append(m.references, p.text("each of referenceTaskIds"))
			}
		case "parts", "content":
			p.hasParts, p.hasContent = p.hasParts || name[0] == 'p', p.hasContent || name[0] == 'c'
			for ok := p.enter("parts", '['); ok && p.More(); {
				p.part(m)
				p.parts++
			}
		default:
			p.signedMember(m, name, messageNames)
		}
	}
}

func (p *parser) part(m *Message) {
	var kind string
	var contents int
	for ok := p.enter("each part", '{'); ok && p.More(); {
		switch name := p.Name(); string(name) {
		case "kind":
			kind = p.text("a part's kind")
		case "filename", "mediaType":
			p.value("a part's filename or mediaType", text)
		case "text", "raw", "url", "file", "data":
			if p.Kind() != 'n' {
				contents++
				p.file03, p.file1 = p.file03 || name[0] == 'f', p.file1 || name[0] == 'r' || name[0] == 'u'
			}
			p.value("a part's content", contentShapes[string(name)])
		default:
			p.signedMember(m, name, partNames)
		}
	}
	if contents != 1 {
		p.complain("each part must have exactly one of text, data, raw, url and file")
	}
	p.kindless = p.kindless || kind != "text" && kind != "data" && kind != "file"
}

var contentShapes = map[string]*shape{"text": text, "raw": text, "url": text, "file": anyObject}

// signedMember reads metadata, or a member that A2A does not define.
func (p *parser) signedMember(m *Message, name []byte, known []string) {
	if string(name) == "metadata" {
		if !p.expect("metadata", '{') {
			return
		}
	} else if meant := spelling(string(name), known); meant != "" {
		p.complain("the member %.40q must be spelt %q", name, meant)
	}
	m.labels.Member(p.Reader, name)
}

// checkSend judges a send whose body has been read, and whose binding and version are known.
func (p *parser) checkSend(c *Call) *Refusal {
	m := &c.Message
	is03 := c.Version == Version03
	partsName := "parts"
	// The .proto files of 0.3 differ on the name, and a gRPC server knows only that of its own.
	if is03 && (c.Binding == REST || c.Binding == GRPC && p.hasContent) {
		partsName = "content"
	}
	switch {
	case len(m.text) > limit.MessageBytes:
		return tooLarge(&limit.Error{What: "the message", Max: limit.MessageBytes, Unit: "bytes"})
	case len(m.references) >= limit.Parents:
		return tooLarge(&limit.Error{What: "referenceTaskIds", Max: limit.Parents - 1, Unit: "tasks"})
	case p.misshapen != nil:
		return p.misshapen
	case m.ID == "" || !p.hasRole || p.parts == 0:
		return malformed("the request needs a message with a messageId, a role and at least one part")
	case p.hasParts == p.hasContent || p.hasContent != (partsName == "content"):
		return malformed("in A2A %s over %s, a message's parts go in %q alone", c.Version, c.Binding, partsName)
	case is03 && (p.file1 || c.Binding == JSONRPC && p.kindless), !is03 && p.file03:
		return malformed("the message's parts do not have the form of A2A %s", c.Version)
	}
	for _, id := range append([]string{m.ID}, m.tasks()...) {
		if err := limit.Name("the id of a message or task", id); err != nil {
			return malformed("%v", err)
		}
	}
	return nil
}
