package audit_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/gowebpki/jcs"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
)

var noon = timestamppb.New(time.Date(2027, 1, 15, 12, 0, 0, 1000, time.UTC))

// These lines are in people's logs. If one of them has to change, so does RecordVersion.
func TestLinesAreFrozen(t *testing.T) {
	for want, r := range map[string]*ledgerv1.Record{
		`{"position":0,"version":1}`: {Version: 1},

		`{"caller":"c","digest":"sha256:00","envelope":"a.b.c","issuer":"i","keyThumbprint":"k","kind":"authorized","labels":["pii","secret"],` +
			`"position":7,"principal":"t","profile":"jws","purpose":"p","recipient":"r","salt":"+/8=","subject":{"messageId":"m"},"time":"2027-01-15T12:00:00.000001Z","version":1}`: {
			Version: 1, Position: 7, Time: noon, Principal: "t", Salt: []byte{0xfb, 0xff}, Kind: audit.KindAuthorized,
			Subject: &ledgerv1.Subject{MessageId: "m"}, Labels: []string{"pii", "secret"}, Recipient: "r", Caller: "c", Issuer: "i",
			KeyThumbprint: "k", Purpose: "p", Digest: "sha256:00", Profile: "jws", Envelope: "a.b.c"},

		`{"kind":"refused","position":8,"recipient":"r","suppressed":12,"version":1}`: {
			Version: 1, Position: 8, Kind: audit.KindRefused, Recipient: "r", Suppressed: 12},

		`{"agent":"a","declassify":["pii"],"kind":"derived","parents":[{"messageId":"m"},{"taskId":"t"}],"position":9,` +
			`"reason":"<\"é\\\n\u0000` + "\u2028\x7f\ufffd" + `>","subject":{"artifactId":"f","taskId":"t"},"version":1}`: {
			Version: 1, Position: 9, Kind: audit.KindDerived, Agent: "a", Declassify: []string{"pii"}, Reason: "<\"é\\\n\x00\u2028\x7f\xff>",
			Subject: &ledgerv1.Subject{TaskId: "t", ArtifactId: "f"}, Parents: []*ledgerv1.Subject{{MessageId: "m"}, {TaskId: "t"}}},

		// UTF-16 puts U+1F600 before U+FB33, and UTF-8 would not.
		`{"action":"x","details":{"a":"","😀":"2","` + "\ufb33" + `":"3"},"kind":"admin","position":1,"version":1}`: {
			Version: 1, Position: 1, Kind: audit.KindAdmin, Action: "x", Details: map[string]string{"\ufb33": "3", "😀": "2", "a": ""}},
	} {
		if got := string(audit.AppendLine(nil, r)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

// fullRecord sets every member, so a member that is added to the proto and not to the line is noticed.
func fullRecord(t *testing.T, a, b string, n uint32) *ledgerv1.Record {
	s := &ledgerv1.Subject{MessageId: a, TaskId: b, ArtifactId: a + b}
	r := &ledgerv1.Record{Version: 1, Position: uint64(n) + 1, Suppressed: uint64(n) + 1, Time: noon, Salt: []byte(a + "."), Subject: s,
		Parents: []*ledgerv1.Subject{s, s}, Labels: []string{a, b}, Declassify: []string{b}, Details: map[string]string{a: b, b: a, "position": a}}
	m := r.ProtoReflect()
	for i := range m.Descriptor().Fields().Len() {
		switch f := m.Descriptor().Fields().Get(i); {
		case f.Name() == "line":
		case f.Kind() == protoreflect.StringKind && !f.IsList():
			m.Set(f, protoreflect.ValueOfString(a+f.JSONName()+b))
		case !m.Has(f):
			t.Fatalf("the test does not set %s", f.Name())
		}
	}
	return r
}

func FuzzLineIsCanonicalAndReadsBack(f *testing.F) {
	f.Add("plain text of some length", "", uint32(0))
	f.Add(`"parents":[{`, `","position":3,`, uint32(5))
	f.Add("\ufb33\u2028<&>", "😀\x7f\x1f\t\r\f\b", uint32(1<<32-1))
	for i := range 9 {
		f.Add(strings.Repeat("x", i)+`"`+"12345678", strings.Repeat("x", i)+"\\1234567\x00", uint32(i))
	}
	f.Fuzz(func(t *testing.T, a, b string, n uint32) {
		r := fullRecord(t, strings.ToValidUTF8(a, "?"), strings.ToValidUTF8(b, "?"), n)
		line := audit.AppendLine(nil, r)
		if canonical, err := jcs.Transform(line); err != nil || string(canonical) != string(line) {
			t.Fatalf("line %s\ncanonical %s, %v", line, canonical, err)
		}
		readsAs := func(line []byte) {
			r.Line = string(line)
			if got, err := audit.ParseLine(line); err != nil || !proto.Equal(got, r) {
				t.Fatalf("%s reads as %v, %v", line, got, err)
			}
		}
		readsAs(line)
		r.Parents = nil
		readsAs(audit.WithoutParents(line))
		if raw := audit.Quote(a); !json.Valid(raw) {
			t.Fatalf("%q is quoted as %s", a, raw)
		}
	})
}
