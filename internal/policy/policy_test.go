package policy_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

const (
	publicX = "6kpsY-KcUgq-9VB7Ey7F-ZVHdq6-vnuSQh7qaRRG0iw"
	sample  = `issuers:
  - id: https://issuer.example
    jwks: {keys: [{kty: OKP, crv: Ed25519, kid: k1, x: ` + publicX + `}]}
receivers:
  - recipient: https://orders.example/a2a
    profile: jws
    issuers: [https://issuer.example]
    purposes: [place-order, cancel-order]
    maxLifetime: 90m
    capacity: 5000
    denyCallers: [agent://stolen]
    contextProtocol: context/v1
    extensionUri: urn:extension
    metadataKey: envelope
    acquisitionUrl: https://issuer.example/how
`
	// stored is what the ledger keeps and records, so it must not change.
	stored = `{"issuers":[{"id":"https://issuer.example","jwks":{"keys":[{"kty":"OKP","crv":"Ed25519","kid":"k1","x":"` + publicX + `"}]}}],` +
		`"receivers":[{"recipient":"https://orders.example/a2a","profile":"jws","issuers":["https://issuer.example"],` +
		`"purposes":["cancel-order","place-order"],"maxLifetime":"1h30m","capacity":5000,"denyCallers":["agent://stolen"],` +
		`"contextProtocol":"context/v1","extensionUri":"urn:extension","metadataKey":"envelope","acquisitionUrl":"https://issuer.example/how"}]}`
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t testing.TB, text string) *policy.File {
	t.Helper()
	f, err := policy.Parse([]byte(text))
	check(t, err)
	return f
}

func asJSON(t testing.TB, f *policy.File) string {
	text, err := json.Marshal(f)
	check(t, err)
	return string(text)
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

func TestEveryWayOfSavingAFileMeansTheSame(t *testing.T) {
	indented, err := json.MarshalIndent(json.RawMessage(stored), "", "\t")
	check(t, err)
	for name, text := range map[string]string{
		"plain":           sample,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"document marks":  "# policy\n---\n" + sample + "\n\n---\n# nothing\n",
		"other spellings": strings.NewReplacer("90m", "5400s", "5000", `"5_000"`, "[place-order,", "[cancel-order, place-order,", "kid:", "ext: true, key_ops: [], kid:").Replace(sample),
		"alias and merge": strings.NewReplacer("id: https", "id: &i https", "[https://issuer.example]", "[*i]", "profile: jws", "<<: [{profile: jws, capacity: 1}, {profile: external}]").Replace(sample),
		"JSON":            stored,
		"JSON with tabs":  "\ufeff" + string(indented),
		"JSON from PHP":   strings.ReplaceAll(stored, "/", `\/`),
		"our own YAML":    string(parse(t, sample).YAML()),
	} {
		if f, err := policy.Parse([]byte(text)); err != nil || asJSON(t, f) != stored {
			t.Errorf("%s: got %s, %v", name, asJSON(t, f), err)
		}
	}
}

func TestALongValueIsPrintedOnOneLine(t *testing.T) {
	long := strings.Repeat("word ", 40) + "end"
	want := "receivers:\n  - recipient: " + long + "\n    profile: external\n"
	if got := string(parse(t, want).YAML()); !strings.Contains(got, want) {
		t.Errorf("got %s", got)
	}
}

func TestValuesStayAsTyped(t *testing.T) {
	f := parse(t, "receivers: [{recipient: 007, profile: external, purposes: [no, 1.10, 2027-01-15, '~'], maxLifetime: null}]")
	if r := parse(t, string(f.YAML())).Receivers[0]; r.Recipient != "007" || fmt.Sprint(r.Purposes) != "[1.10 2027-01-15 no ~]" {
		t.Errorf("got %+v", r)
	}
	f = parse(t, `{"receivers":[{"recipient":"\ud83d\ude00\"\\/","profile":"external"}]}`)
	if got := f.Receivers[0].Recipient; got != "\U0001f600\"\\/" {
		t.Errorf("got %q", got)
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	for _, c := range []struct{ old, with, words string }{
		{"receivers:", "receiver:", `line 4: unknown member "receiver"`},
		{"denyCallers", "denycallers", `line 11: unknown member "denycallers" in a receiver`},
		{"kid:", "x5u: a, kid:", `line 3: unknown member "x5u"`},
		{"capacity: 5000", "profile: external", `line 10: a receiver has the member "profile" twice`},
		{"kid:", "d: SECRET, kid:", `line 3: the member "d" makes this a private key`},
		{publicX, publicX[:40], `line 2: the issuer "https://issuer.example", key "k1": x is 30 bytes`},
		{"[agent://stolen]", "agent://stolen", "line 11: denyCallers must be a list"},
		{"[agent://stolen]", "[a, null]", "line 11: an entry of denyCallers has no value"},
		{"[agent://stolen]", `["agent://stolen "]`, "a space at one end"},
		{"[agent://stolen]", "[" + strings.Repeat("a", 1025) + "]", "limit of 1024 bytes"},
		{"[agent://stolen]", "[!secret name]", `line 11: an entry of denyCallers has the tag "!secret"`},
		{"90m", "7d", `line 9: maxLifetime: "7d" is not`},
		{"90m", "3600", `line 9: maxLifetime: "3600" is not`},
		{"90m", "0s", "line 9: maxLifetime"},
		{"90m", "721h", "maxLifetime is 721h; it must be from 1ms to 720h"},
		{"5000", "0", "line 10: capacity"},
		{"5000", "-1", "line 10: capacity"},
		{"5000", "5.000", "line 10: capacity"},
		{"5000", "9007199254740992", "at most"},
		{"profile: jws", "profile: JWS", `line 5: the receiver "https://orders.example/a2a": profile is "JWS"`},
		{"profile: jws", "profile: external", "denyCallers would have no effect"},
		{"[https://issuer.example]", "[]", "no default issuer"},
		{"[place-order, cancel-order]", "", "purposes is missing"},
		{"urn:extension", "a,b", "no header could list it"},
		{"metadataKey: envelope", "metadataKey: datataint", "taint labels"},
		{"https://issuer.example/how", "javascript:alert(1)", "acquisitionUrl"},
		{"receivers:\n", "receivers:\n  - {recipient: https://orders.example/a2a, profile: external}\n", "listed twice, first on line 5"},
		{"receivers:", "---\nreceivers:", "line 4: a second YAML document"},
		{"cancel-order]", "cancel-order", "line 9: did not find expected ',' or ']', while parsing a flow sequence that starts on line 8"},
		{"    profile", "\tprofile", "is indented with a tab"},
		{"issuers:", "```yaml\nissuers:", "is a Markdown fence"},
		{"profile: ", "profile:\u00a0", "has a no-break space"},
		{sample, "# nothing\n", "empty"},
		{sample, "[]", "the policy must be a mapping"},
		{sample, "&a {<<: *a}", "merging with <<"},
	} {
		_, err := policy.Parse([]byte(strings.Replace(sample, c.old, c.with, 1)))
		if wantError(t, err, c.words); err != nil && strings.Contains(err.Error(), "SECRET") {
			t.Errorf("the error shows a private key: %v", err)
		}
	}
}

func TestSizeIsBounded(t *testing.T) {
	aliases := "receivers:\n- {recipient: r, profile: external, purposes: &p [&a " + strings.Repeat("a", 1000) + strings.Repeat(", *a", 1000) + "]}\n"
	for i := range 1000 {
		aliases += fmt.Sprintf("- {recipient: r%d, profile: external, purposes: *p}\n", i)
	}
	merges := "&m0 {}"
	for i := range 12 {
		merges = fmt.Sprintf("&m%d {<<: [%s%s]}", i+1, merges, strings.Repeat(fmt.Sprintf(", *m%d", i), 9))
	}
	var many policy.File
	for i := range 5000 {
		many.Receivers = append(many.Receivers, policy.Receiver{Recipient: fmt.Sprintf("%01000d", i), Profile: envelope.External})
	}
	_, err := policy.Compile(&many)
	errs := []error{err}
	for _, text := range []string{sample + strings.Repeat("\n", limit.PolicyBytes), aliases, merges} {
		_, err := policy.Parse([]byte(text))
		errs = append(errs, err)
	}
	for i, err := range errs {
		if _, ok := errors.AsType[*limit.Error](err); !ok {
			t.Errorf("case %d: got %v, want a limit error", i, err)
		}
	}
}

func TestMerge(t *testing.T) {
	old := parse(t, sample+"  - {recipient: b, profile: external}\n  - {recipient: c, profile: external, capacity: 1}")
	update := parse(t, "receivers: [{recipient: c, profile: external}, {recipient: b, profile: external}, {recipient: a, profile: external}]")
	before := asJSON(t, old) + asJSON(t, update)

	merged, changes := old.Merge(update, false)
	if got := fmt.Sprint(changes); got != "[{create receiver a} {replace receiver c}]" || len(merged.Issuers) != 1 ||
		!reflect.DeepEqual(merged.Receivers[:3], update.Receivers) || len(merged.Receivers) != 4 {
		t.Errorf("got %s and %s", got, asJSON(t, merged))
	}
	merged.Receivers[3].Purposes[0], merged.Issuers[0].JWKS.Keys[0].X = "changed", "changed"

	pruned, changes := old.Merge(update, true)
	if got := fmt.Sprint(changes); !reflect.DeepEqual(pruned, update) ||
		got != "[{remove issuer https://issuer.example} {create receiver a} {replace receiver c} {remove receiver https://orders.example/a2a}]" {
		t.Errorf("got %s and %s", got, asJSON(t, pruned))
	}
	if asJSON(t, old)+asJSON(t, update) != before {
		t.Error("an input changed")
	}
}

func TestCompileChecksTheWhole(t *testing.T) {
	for words, change := range map[string]func(*policy.File){
		`pins the issuer "https://issuer.example", which`: func(f *policy.File) { f.Issuers = nil },
		`issuer "https://issuer.example" is listed twice`: func(f *policy.File) { f.Issuers = append(f.Issuers, f.Issuers...) },
		`a2a" is listed twice`:                            func(f *policy.File) { f.Receivers = append(f.Receivers, f.Receivers...) },
		"not an Ed25519 did:key":                          func(f *policy.File) { f.Receivers[0].Profile = envelope.AgentGuild },
		"small order":                                     func(f *policy.File) { f.Issuers[0].JWKS.Keys[0].X = strings.Repeat("A", 43) },
		"maxLifetime":                                     func(f *policy.File) { f.Receivers[0].MaxLifetime = -1 },
	} {
		f := parse(t, sample)
		change(f)
		merged, _ := new(policy.File).Merge(f, false)
		_, err := policy.Compile(merged)
		wantError(t, err, words)
	}
	empty, err := policy.Compile(parse(t, string(new(policy.File).YAML())))
	check(t, err)
	if empty.Receiver("any") != nil || len(empty.Receivers()) != 0 {
		t.Error("an empty policy has receivers")
	}
}

func TestCompiledReceiverVerifies(t *testing.T) {
	key, err := envelope.GenerateKey(envelope.Ed25519, "k1")
	check(t, err)
	p, err := policy.Compile(parse(t, strings.Replace(sample, publicX, key.Public().JWK().X, 1)))
	check(t, err)
	r := p.Receiver("https://orders.example/a2a")
	if r.Capacity != 5000 || r.AcquisitionURL != "https://issuer.example/how" {
		t.Errorf("got %+v", r)
	}
	signer := envelope.Signer{Key: key, Issuer: "https://issuer.example"}
	noon := time.Date(2027, 1, 15, 12, 0, 0, 0, time.UTC)
	for caller, want := range map[string]envelope.Reason{"agent://buyer": "", "agent://stolen": envelope.CallerDenied} {
		message, err := signer.SignMessage([]byte(`{"messageId":"m-1"}`), "envelope", envelope.Claims{
			Caller: caller, Recipient: r.Recipient, Purpose: "place-order", ContextProtocol: "context/v1",
			IssuedAt: noon, ValidUntil: noon.Add(90 * time.Minute),
		})
		check(t, err)
		if v, err := r.Verify(message, []string{"urn:extension"}, ""); err != nil || !v.Signed || v.Reason != want {
			t.Errorf("%s: got %+v, %v", caller, v, err)
		}
	}
}

func TestTheManualsExampleCompilesWithItsDefaults(t *testing.T) {
	text, err := os.ReadFile("../../docs/policy.md")
	check(t, err)
	manual := string(text)
	p, err := policy.Compile(parse(t, strings.TrimPrefix(strings.Split(manual, "```")[1], "yaml")))
	check(t, err)
	receivers := p.Receivers()
	if r := receivers[0]; len(receivers) != 3 || r.Profile != envelope.AgentGuild || r.MaxLifetime != time.Hour || r.Capacity != 10_000_000 {
		t.Errorf("got %+v", r)
	}
	for _, r := range receivers[:2] {
		for _, name := range []string{r.ContextProtocol, r.ExtensionURI, r.MetadataKey} {
			if !strings.Contains(manual, "| `"+name+"` |") {
				t.Errorf("the manual does not list the default %q", name)
			}
		}
	}
}

// What parses survives being printed, and being stored.
func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add(stored)
	f.Add(`receivers: [&a {recipient: "<<", profile: external, purposes: ["\u00e9", "a: b", "null", "a\u2028b"]}, {<<: *a, recipient: b}]`)
	f.Fuzz(func(t *testing.T, text string) {
		file, err := policy.Parse([]byte(text))
		if err != nil {
			return
		}
		var loaded policy.File
		check(t, json.Unmarshal([]byte(asJSON(t, file)), &loaded))
		if printed := parse(t, string(file.YAML())); !reflect.DeepEqual(printed, file) || !reflect.DeepEqual(&loaded, file) {
			t.Fatalf("%+v came back as %+v and %+v", file, printed, loaded)
		}
		if p, err := policy.Compile(file); err == nil && !reflect.DeepEqual(p.File, file) {
			t.Fatalf("%+v compiled to %+v", file, p.File)
		}
	})
}

func BenchmarkCompile(b *testing.B) {
	one, f := parse(b, sample), new(policy.File)
	for i := range 1000 {
		issuer, r := one.Issuers[0], one.Receivers[0]
		issuer.ID += fmt.Sprint(i)
		r.Recipient, r.Issuers = r.Recipient+fmt.Sprint(i), []string{issuer.ID}
		f.Issuers, f.Receivers = append(f.Issuers, issuer), append(f.Receivers, r)
	}
	for b.Loop() {
		_, err := policy.Compile(f)
		check(b, err)
	}
}
