package inbound

import "net/http"

// readJSONRPC reads a call in one pass. Its params may come before its method, so they are read as
// those of a send, and what that found counts only if it is one.
func (c *Call) readJSONRPC(body []byte) *Refusal {
	var version, method []byte
	var stray bool
	p := newParser(body)
	isObject := p.Enter('{')
	for isObject && p.More() {
		switch string(p.Name()) {
		case "jsonrpc":
			version, _ = p.Text()
		case "method":
			method, _ = p.Text()
		case "params":
			p.sendRequest(c)
		case "id":
			kind := p.Kind()
			if id := p.Value(); (kind == '"' || kind == '0') && p.Kind() != 0 {
				c.id = id.In(body)
			}
		default:
			stray = true
			p.Skip()
		}
	}
	op := methods[string(method)]
	c.Version, c.Stream = op.version, op.stream
	switch problem := p.close(); {
	case problem != nil:
		return problem
	case !isObject:
		return unrecognised(http.StatusBadRequest, "the body is not one JSON-RPC call; batches are not accepted")
	case stray:
		return unrecognised(http.StatusBadRequest, "a JSON-RPC call has only the members jsonrpc, id, method and params")
	case string(version) != "2.0" || c.id == nil:
		return unrecognised(http.StatusBadRequest, `a JSON-RPC call needs "jsonrpc": "2.0", and an id that is a string or a number`)
	case op.kind == Unknown:
		return unsupported(noSuchMethod, "the method is not one of A2A 1.0 or 0.3")
	}
	if c.is(op); op.kind != Send {
		return nil
	}
	return p.checkSend(c)
}
