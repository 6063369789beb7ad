package taint_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/taint"
)

// expand turns <a> into a metadata member with the label a.
var expand = strings.NewReplacer("<", `"metadata":{"dataTaint":{"labels":["`, ">", `"]}}`).Replace

var objects = map[string]string{
	`{}`:                ``,
	`{"metadata":null}`: ``,
	`{"metadata":{"other":{"dataTaint":1}},"parts":[{"data":{<no>}}],"status":"ok","content":"text"}`: ``,

	`{<b>,"parts":[{<a>},{"text":"x"},{<b>}]}`: `a b`,
	`{"content":[{<a>}]}`:                      `a`,
	`{<t>,"status":{"message":{<s>,"parts":[{<p>}]}},"artifacts":[{<a>,"parts":[{<q>}]}],"history":[{<h>}]}`: `a h p q s t`,
	`{"artifactUpdate":{<e>,"artifact":{<a>}}}`:                                                              `a e`,
	`{"parts":{<a>}}`: `a`,

	`{"Metadata":{"DATATAINT":{"Labels":["a"]}},"metadata":{}}`:  `a`,
	`{"Parts":[{<a>}],"partſ":[{<b>}],"parts":[]}`:               `a b`,
	`{"m\u0065tadata":{"data\u0054aint":{"labels":["\u0061"]}}}`: `a`,
	`{<a>,<b>,"metadata":null}`:                                  `a b`,

	`{"metadata":"dataTaint"}`: `ledger:unreadable`,
	`{<a>,"parts":[`:           `a ledger:unreadable`,
	`{<a>} {}`:                 `a ledger:unreadable`,
	`[{<a>}]`:                  `a ledger:unreadable`,
	``:                         `ledger:unreadable`,
	`{"x":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + `,<a>}`: `ledger:unreadable`,
}

func TestFromJSON(t *testing.T) {
	for object, want := range objects {
		if got := strings.Join(taint.FromJSON([]byte(expand(object))), " "); got != want {
			t.Errorf("%.100s: got %q, want %q", object, got, want)
		}
	}
}

func TestAWrongShapeIsNeverClean(t *testing.T) {
	longest := strings.Repeat("x", limit.LabelBytes)
	for value, want := range map[string]string{
		`{"labels":[]}`:                          ``,
		`{"labels":["pii","a b","pii"],"by":1}`:  `a b,pii`,
		`{"labels":["` + longest + `"]}`:         longest,
		`{"labels":["` + longest + `x","pii"]}`:  `ledger:unreadable,pii`,
		`{"labels":[1,"pii",null,"",["inner"]]}`: `ledger:unreadable,pii`,
		`{"labels":"pii"}`:                       `ledger:unreadable,pii`,
		`["pii"]`:                                `ledger:unreadable,pii`,
		`"pii"`:                                  `ledger:unreadable,pii`,
		`{"labels":null}`:                        `ledger:unreadable`,
		`{"label":["pii"]}`:                      `ledger:unreadable`,
		`{}`:                                     `ledger:unreadable`,
		`[]`:                                     `ledger:unreadable`,
		`null`:                                   `ledger:unreadable`,
		`false`:                                  `ledger:unreadable`,
	} {
		var decoded any
		if err := json.Unmarshal([]byte(value), &decoded); err != nil {
			t.Fatal(err)
		}
		fromWire := strings.Join(taint.FromJSON([]byte(`{"metadata":{"dataTaint":`+value+`}}`)), ",")
		fromMap := strings.Join(taint.FromMetadata(map[string]any{"datataint": decoded}), ",")
		if fromWire != want || fromMap != want {
			t.Errorf("%s: got %q from the wire and %q from a map, want %q", value, fromWire, fromMap, want)
		}
	}
}

func TestFromMetadataTakesAnyGoValue(t *testing.T) {
	got := taint.FromMetadata(nil,
		map[string]any{"dataTaint": map[string][]string{"labels": {"a"}}},
		map[string]any{"dataTaint": struct{ Labels []string }{[]string{"b"}}},
		map[string]any{"dataTaint": make(chan int)})
	if want := []string{"a", "b", taint.Unreadable}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func numbered(n int) []string {
	labels := make([]string, n)
	for i := range labels {
		labels[i] = fmt.Sprintf("a:%04d", i)
	}
	return labels
}

func TestAFloodOfLabelsHidesNoStandardOne(t *testing.T) {
	read := func(labels []string) []string {
		return taint.FromMetadata(map[string]any{"dataTaint": map[string]any{"labels": labels}})
	}
	full := numbered(limit.LabelsPerRecord)
	if got := read(slices.Concat(full, full)); !slices.Equal(got, full) {
		t.Errorf("a full list came back as %q", got)
	}
	if got := read(numbered(65)); !slices.Equal(got, append(numbered(63), taint.Unreadable)) {
		t.Errorf("one too many came back as %q", got)
	}
	for _, n := range []int{64, 1000} {
		flood := append(numbered(n), taint.Secret)
		for range 2 {
			if got := read(flood); !slices.Equal(got, append(numbered(62), taint.Unreadable, taint.Secret)) {
				t.Errorf("%d labels came back as %q", n, got)
			}
			slices.Reverse(flood)
		}
	}
}

func TestAddToJSON(t *testing.T) {
	for object, want := range map[string]string{
		`{ "n": 1.0 }`:                     `{ "n": 1.0,<b> }`,
		`{<a>,"n":1E2}`:                    `{<a","b>,"n":1E2}`,
		`{"metadata":{"dataTaint":["a"]}}`: `{<a","b","ledger:unreadable>}`,
	} {
		if got, err := taint.AddToJSON([]byte(expand(object)), "b", "b"); string(got) != expand(want) {
			t.Errorf("%s: got %s, %v", object, got, err)
		}
	}
	for _, object := range []string{`[]`, `{"metadata":1}`, `{`, `{<a>,<b>}`} {
		if got, err := taint.AddToJSON([]byte(expand(object)), "b"); err == nil {
			t.Errorf("%s: got %s", object, got)
		}
	}
}

func TestWritingMetadata(t *testing.T) {
	original := func() map[string]any {
		return map[string]any{"trace": 1, "DataTaint": map[string]any{"labels": []any{"b"}}}
	}
	with := func(labels ...any) map[string]any {
		return map[string]any{"trace": 1, "dataTaint": map[string]any{"labels": labels}}
	}
	metadata := original()
	for i, c := range [][2]map[string]any{
		{taint.AddToMetadata(metadata, "c", "a"), with("a", "b", "c")},
		{taint.SetInMetadata(metadata, []string{"a"}), with("a")},
		{taint.SetInMetadata(metadata, nil), {"trace": 1}},
		{taint.AddToMetadata(nil, "a"), {"dataTaint": map[string]any{"labels": []any{"a"}}}},
		{taint.AddToMetadata(nil), nil},
		{metadata, original()},
	} {
		if !reflect.DeepEqual(c[0], c[1]) {
			t.Errorf("case %d: got %#v, want %#v", i, c[0], c[1])
		}
	}
}

func TestUnionLeavesItsInputsAlone(t *testing.T) {
	input := []string{"b", "a", "b"}
	if got := taint.Union(input); !slices.Equal(got, []string{"a", "b"}) || input[0] != "b" || taint.Union(nil, []string{}) != nil {
		t.Errorf("got %q from %q", got, input)
	}
}

func TestValidateAndCheckName(t *testing.T) {
	for _, labels := range [][]string{numbered(65), {strings.Repeat("x", 129)}} {
		if _, ok := errors.AsType[*limit.Error](taint.Validate(labels)); !ok {
			t.Errorf("%.20q is not refused as over a limit", labels[0])
		}
	}
	for label, want := range map[string]struct{ declared, coined bool }{
		"pii": {true, true}, "acme:export": {true, true},
		"PII": {true, false}, ":x": {true, false}, "acme:": {true, false}, "a:b,c": {true, false}, "a:\n": {true, false},
		"": {}, "a:\xff": {},
	} {
		if declared, coined := taint.Validate([]string{label}), taint.CheckName(label); (declared == nil) != want.declared || (coined == nil) != want.coined {
			t.Errorf("%q: Validate says %v, CheckName says %v", label, declared, coined)
		}
	}
}

// Whatever a Go program would decode as a label is read, or the answer says that some were missed.
func FuzzFromJSON(f *testing.F) {
	for object := range objects {
		f.Add([]byte(expand(object)))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got := taint.FromJSON(text)
		if err := taint.Validate(got); err != nil || !slices.Equal(got, taint.Union(got)) {
			t.Fatalf("%q is not a valid set: %v", got, err)
		}
		type carrier struct {
			Metadata struct{ DataTaint struct{ Labels []string } }
		}
		var message struct {
			carrier
			Parts []carrier
		}
		_ = json.Unmarshal(text, &message) // a careless program goes on with what it got
		var decoded []string
		for _, c := range append(message.Parts, message.carrier) {
			decoded = append(decoded, c.Metadata.DataTaint.Labels...)
		}
		keeps := func(set, labels []string) bool {
			return slices.Contains(set, taint.Unreadable) || slices.Equal(set, taint.Union(set, labels))
		}
		if !keeps(got, decoded) {
			t.Fatalf("read %q, but encoding/json finds %q", got, decoded)
		}
		if added, err := taint.AddToJSON(text, taint.PII); err == nil {
			if after := taint.FromJSON(added); !slices.Contains(after, taint.PII) || !keeps(after, got) {
				t.Fatalf("adding to %q gave %q", got, after)
			}
		}
	})
}
