package inbound

import (
	"net/http"
	"strings"
)

// route recognises a REST call by the end of its path. What comes before is a mount point, a tenant
// or 0.3's "/v1".
func route(method, path string) (op operation, ok bool) {
	segments := strings.Split(path, "/")
	fromEnd := func(n int) string {
		if n >= len(segments) {
			return ""
		}
		return segments[len(segments)-1-n]
	}
	const pushConfigs = "pushNotificationConfigs"
	last, post, read := fromEnd(0), method == http.MethodPost, isRead(method)
	switch {
	case post && (last == "message:send" || last == "message:stream"):
		op.kind, op.stream = Send, last == "message:stream"
	case read && fromEnd(1) == ".well-known" && (last == "agent-card.json" || last == "agent.json"):
		op.kind = ReadCard
	case read && (last == "tasks" || fromEnd(1) == "tasks"),
		post && fromEnd(1) == "tasks" && (strings.HasSuffix(last, ":cancel") || strings.HasSuffix(last, ":subscribe")):
		op.kind = ReadTasks
	case read && (last == "extendedAgentCard" || last == "card" && fromEnd(1) == "v1"):
		op.kind = ReadExtendedCard
	case (read || post) && last == pushConfigs && fromEnd(2) == "tasks",
		(read || method == http.MethodDelete) && fromEnd(1) == pushConfigs && fromEnd(3) == "tasks":
		op.kind = ConfigurePush
	}
	return op, op.kind != Unknown
}

func (c *Call) readRESTSend(op operation, req *http.Request, body []byte) *Refusal {
	p := newParser(body)
	p.sendRequest(c)
	op.version = Version1
	// "/v1" may also be a 1.0 tenant or mount point, so the message and the header have a say.
	under03 := strings.Contains(req.URL.Path, "/v1/message:")
	if under03 && (p.hasContent || req.Header.Get(versionHeader) == "") {
		op.version = Version03
	}
	c.is(op)
	if problem := p.close(); problem != nil {
		return problem
	}
	return p.checkSend(c)
}

// taskBody is what the POSTs that carry no Message may hold. It has no name in common with a
// JSON-RPC call or a REST send, so the body is harmless wherever a router takes it.
var taskBody = &shape{kind: '{', members: map[string]*shape{
	"id": nil, "name": nil, "tenant": nil, "taskId": nil, "metadata": nil, "url": nil, "token": nil,
	"authentication": nil, "parent": nil, "configId": nil, "config": nil, "pushNotificationConfig": nil,
}}

func checkTaskBody(body []byte) *Refusal {
	if len(body) == 0 {
		return nil
	}
	p := newParser(body)
	p.value("the body", taskBody)
	if problem := p.close(); problem != nil {
		return problem
	}
	return p.misshapen
}
