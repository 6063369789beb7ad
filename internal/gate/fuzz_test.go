package gate

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/replay-ledger/ledgerd/taint"
)

// FuzzReply checks that labels land where a lenient decoder finds them, and that nothing else changes.
func FuzzReply(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"result":{"message":{"messageId":"m","parts":[{"text":"x"}]}}}`,
		`{"result":{"kind":"status-update","taskId":"t","status":{"message":{}},"metadata":null}}`,
		`{"task":{"id":"t","metadata":{ },"history":[{"role":"user"},null],"artifacts":[{"artifact_id":"a","Metadata":{"DataTaint":7}}]}}`,
		`{"artifactUpdate":{"append":true,"artifact":{"metadata":{"a":1,"dataTaint":{"labels":["pii"]}},"metadata":{}}}}`,
		`[{"id":"t","ſtatus":{"update":{"content":[]}}}]`, `{"error":{"message":"no"}}`,
	} {
		f.Add([]byte(seed))
	}
	labels := []string{`a:"<\`, taint.Secret}
	f.Fuzz(func(t *testing.T, text []byte) {
		r, err := readReply(text)
		if err != nil {
			return
		}
		if !json.Valid(text) || !bytes.Equal(r.labelled(), text) {
			t.Fatal("bad JSON was read, or a reply without labels changed")
		}
		count := func(r *reply, visit func(*object)) (n int) {
			for _, item := range r.items {
				item.walk(func(o *object) { n++; visit(o) })
			}
			return n
		}
		objects := count(r, func(o *object) { o.labels = labels })
		out := r.labelled()
		again, err := readReply(out)
		if err != nil {
			t.Fatalf("%s: %v", out, err)
		}
		found := count(again, func(o *object) {
			var lenient struct{ Metadata map[string]any }
			if json.Unmarshal(o.text, &lenient) == nil && !slices.Equal(taint.FromMetadata(lenient.Metadata), labels) {
				t.Fatalf("encoding/json finds %v in %s", lenient.Metadata, o.text)
			}
		})
		if found != objects || !reflect.DeepEqual(unlabelled(text), unlabelled(out)) {
			t.Fatalf("more than the labels changed: %s", out)
		}
	})
}

// unlabelled decodes JSON without its labels, or metadata that holds nothing else.
func unlabelled(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	var strip func(any)
	strip = func(value any) {
		list, _ := value.([]any)
		for _, item := range list {
			strip(item)
		}
		members, _ := value.(map[string]any)
		for name, member := range members {
			strip(member)
			entries, isObject := member.(map[string]any)
			if strings.EqualFold(name, taint.MetadataKey) || strings.EqualFold(name, "metadata") && (member == nil || isObject && len(entries) == 0) {
				delete(members, name)
			}
		}
	}
	strip(value)
	return value
}

var lineEnd = regexp.MustCompile(`\r\n|\r|\n`)

// eventsOf is the WHATWG algorithm, but that it takes an unfinished last event.
func eventsOf(text string) (events []string) {
	var data []string
	for _, line := range append(lineEnd.Split(strings.TrimPrefix(text, "\ufeff"), -1), "") {
		if name, value, _ := strings.Cut(line, ":"); name == "data" {
			data = append(data, strings.TrimPrefix(value, " "))
		} else if line == "" && data != nil {
			events, data = append(events, strings.Join(data, "\n")), nil
		}
	}
	return events
}

// FuzzEvents checks that a client finds in what the gate writes just the data that the gate saw,
// however the bytes arrived.
func FuzzEvents(f *testing.F) {
	for _, seed := range []string{"data: a\n\n", "\ufeffdata:a\r\ndata\r\nid: 1\r\n\r\n: c\n", "data: a\rdata:  b\r\rdata: c", "\ufeff\ufeffdata: a\n data: b\n\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var outputs []string
		for _, source := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			var out bytes.Buffer
			var saw []string
			var err error
			for events := newEventReader(source); err == nil; {
				var pieces []piece
				pieces, err = events.next()
				for _, p := range pieces {
					if p.writeTo(&out); p.isData {
						saw = append(saw, string(p.text))
					}
				}
			}
			if !errors.Is(err, io.EOF) || !slices.Equal(saw, eventsOf(out.String())) {
				t.Fatalf("saw %q and wrote %q, ending with %v", saw, &out, err)
			}
			if regular := !strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r <= ' ' && r != '\r' && r != '\n' }); regular && !slices.Equal(saw, eventsOf(text)) {
				t.Fatalf("saw %q, want %q", saw, eventsOf(text))
			}
			outputs = append(outputs, out.String())
		}
		if outputs[0] != outputs[1] {
			t.Fatalf("wrote %q at once and %q byte by byte", outputs[0], outputs[1])
		}
	})
}

// FuzzCard checks that no URL on a card leads anywhere but to the gate.
func FuzzCard(f *testing.F) {
	f.Add([]byte(`{"url":"http://a/b","additionalInterfaces":[{"url":"//a//b?c#d","transport":"HTTP+JSON"}],"capabilities":{"extensions":[1]}}`))
	f.Add([]byte(`{"SupportedInterfaces":[{"URL":"@evil.test","protocolBinding":"JSONRPC"},null]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		c, err := readCard(text)
		if err != nil || c.leadTo(&url.URL{Scheme: "https", Host: "gate.test"}) != nil {
			return
		}
		c.offer()
		for _, e := range c.endpoints() {
			if u, err := url.Parse(e.URL); err != nil || u.Host != "gate.test" || e.binding() == "" {
				t.Fatalf("the card leads to %+v", e)
			}
		}
	})
}
