package envelope_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/gowebpki/jcs"

	"github.com/replay-ledger/ledgerd/envelope"
)

// plainCanonical is the definition of the digest's input, written the slow and obvious way.
func plainCanonical(t testing.TB, text []byte, key string) string {
	_, err := jcs.Transform(text)
	check(t, err)
	var message map[string]any
	check(t, json.Unmarshal(text, &message))
	metadata, isObject := message["metadata"].(map[string]any)
	delete(metadata, key)
	if message["metadata"] == nil || isObject && len(metadata) == 0 {
		delete(message, "metadata")
	}
	text, err = json.Marshal(message)
	check(t, err)
	text, err = jcs.Transform(text)
	check(t, err)
	return string(text)
}

func FuzzCanonical(f *testing.F) {
	for _, seed := range []string{
		`{}`, `{"metadata":null}`, `{"metadata":[]}`, `{ "metadata" : { "k" : "LONG" } }`,
		`{"metadata":{"k":1},"a":"LONG"}`, `{"a":"LONG" , "metadata":{"k":{"x":"LONG"}} }`,
		`{"metadata":{"z":"LONG1","k":"LONG","a":"LONG2"}}`, `{"metadata":{"a":1 ,"\u006b":2}}`,
		`{"z":"LONG\n\"\\","y":"LONG\/","x":"LONG\u0041","w":"LONG\\u0041","LONG":["LONGé"]}`,
		`{"b":"LONG","a":"\u007f0"}`, "{\"b\":\"LONG\x7f0\",\"\x7f0\":\"\x7f0\"}",
		`{"\ufb33":1e21,"\ud83d\ude00":-0.0,"<":1e-07,"":[4.50,1E2,1152921504606847000,1000000000000000000000]}`,
		`{"a":[` + strings.Repeat(`"LONG",`, 40) + `0]}`,
	} {
		text := []byte(strings.ReplaceAll(seed, "LONG", strings.Repeat("long ", 8)))
		_, err := envelope.Canonical(text, "k")
		check(f, err)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := envelope.Canonical(text, "k")
		if err != nil {
			if _, jcsErr := jcs.Transform(text); jcsErr == nil && !strings.Contains(err.Error(), "would round") &&
				!strings.Contains(err.Error(), "not a JSON object") && !strings.Contains(err.Error(), "limit") {
				t.Fatalf("refused what jcs takes: %v", err)
			}
			return
		}
		if want := plainCanonical(t, text, "k"); string(got) != want {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
		attached, err := envelope.Attach(text, "k", []byte(`"e"`))
		if err != nil {
			wantError(t, err, "metadata that is not a JSON object")
			return
		}
		after, err := envelope.Canonical(attached, "k")
		check(t, err)
		if value, _ := envelope.Extract(attached, "k"); string(after) != string(got) || string(value) != `"e"` {
			t.Fatalf("attaching gave %s", attached)
		}
	})
}

func TestIntegersMustSurviveCanonicalisation(t *testing.T) {
	for number, survives := range map[string]bool{
		"9007199254740991": true, "-9007199254740992": true, "9007199254740994": true, "-0": true,
		"1000000000000000000000": true, "333333333.33333329": true, "1152921504606847000": true,
		"9007199254740993": false, "-9007199254740993": false, "1152921504606846976": false,
		"1000000000000000000001": false, "1e309": false, strings.Repeat("9", 400): false,
	} {
		if _, err := envelope.Digest([]byte(`{"a":[`+number+`]}`), "k"); (err == nil) != survives {
			t.Errorf("%.30s: %v", number, err)
		}
	}
}

func TestAttachLeavesOtherBytesAlone(t *testing.T) {
	for message, want := range map[string]string{
		`{}`:                                   `{"metadata":{"k":"e"}}`,
		"{ \"a\": 1.0 }\r\n":                   "{ \"a\": 1.0,\"metadata\":{\"k\":\"e\"} }\r\n",
		`{"metadata": null, "a":"\u0041"}`:     `{"metadata": {"k":"e"}, "a":"\u0041"}`,
		`{"metadata": { "z":1E2 }}`:            `{"metadata": { "z":1E2,"k":"e" }}`,
		`{"metadata":{"k" : {"old":1},"z":1}}`: `{"metadata":{"k" : "e","z":1}}`,
	} {
		if got, err := envelope.Attach([]byte(message), "k", []byte(`"e"`)); string(got) != want {
			t.Errorf("%s: got %s, %v; want %s", message, got, err, want)
		}
	}
	for message, words := range map[string]string{
		`[]`: "not a JSON object", `{"metadata":3}`: "metadata", `{"a":`: "ends early", `{"metadata":{},"metadata":{}}`: "repeats",
	} {
		_, err := envelope.Attach([]byte(message), "k", []byte(`"e"`))
		wantError(t, err, words)
	}
	_, err := envelope.Attach([]byte(`{}`), "k", []byte(`"e","other":1`))
	wantError(t, err, "not a JSON value")
}

func TestMessageID(t *testing.T) {
	if id, err := envelope.MessageID([]byte(`{"MessageId":"no","messageId":"m\u002d1"}`)); id != "m-1" || err != nil {
		t.Errorf("got %q, %v", id, err)
	}
	_, err := envelope.MessageID([]byte(`{"parts":[{"messageId":"inner"}]}`))
	wantError(t, err, "messageId")
}
