package sender

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"net/http"
)

// peekBytes is far more than any refusal takes.
const peekBytes = 64 << 10

// peek returns the start of a body, or the data of a stream's first event, and leaves the body to
// be read from its beginning.
func peek(resp *http.Response, stream bool) (first []byte, err error) {
	var seen bytes.Buffer
	body := resp.Body
	head := io.TeeReader(io.LimitReader(body, peekBytes), &seen)
	if stream {
		first, err = firstEvent(head)
	} else {
		first, err = io.ReadAll(head)
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(&seen, body), body}
	return first, err
}

func firstEvent(stream io.Reader) (data []byte, err error) {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, 2*peekBytes)
	for lines.Scan() {
		if more, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			data = append(data, more...)
		} else if len(lines.Bytes()) == 0 && len(data) > 0 {
			break
		}
	}
	return data, lines.Err()
}

// A failure is what an answer says went wrong.
type failure struct {
	message string
	refusal *Refusal
}

// errorObject has the members of a JSON-RPC error and of a google.rpc.Status.
type errorObject struct {
	Message jsontext.Value `json:"message"`
	Data    jsontext.Value `json:"data"`
	Details jsontext.Value `json:"details"`
}

// readFailure reads the error of any binding. Only 0.3 REST does not wrap it in a member "error".
func readFailure(text []byte) (f failure) {
	var answer struct {
		Bare  errorObject  `json:",inline"`
		Error *errorObject `json:"error"`
	}
	if json.Unmarshal(text, &answer) != nil {
		return f
	}
	e := cmp.Or(answer.Error, &answer.Bare)
	_ = json.Unmarshal(e.Message, &f.message)
	for _, details := range []jsontext.Value{e.Data, e.Details} {
		f.refusal = cmp.Or(f.refusal, refusalIn(details))
	}
	return f
}

// isOnlyError reports whether the SDK is sure to fail on an answer with status 200, whichever way
// its decoder matches names.
func isOnlyError(text []byte) bool {
	var answer struct {
		JSONRPC string         `json:"jsonrpc"`
		ID      jsontext.Value `json:"id"`
		Error   map[string]any `json:"error"`
	}
	return json.Unmarshal(text, &answer, json.RejectUnknownMembers(true)) == nil && answer.Error != nil
}

// refusalIn reads 1.0's list of typed details, or 0.3's plain object.
func refusalIn(details jsontext.Value) *Refusal {
	var plain map[string]string
	if json.Unmarshal(details, &plain) == nil {
		return readRefusal(plain)
	}
	var typed []struct {
		Metadata map[string]string `json:"metadata"`
	}
	_ = json.Unmarshal(details, &typed) // anything else is not a refusal
	for _, detail := range typed {
		if refusal := readRefusal(detail.Metadata); refusal != nil {
			return refusal
		}
	}
	return nil
}
