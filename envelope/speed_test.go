package envelope_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/replay-ledger/ledgerd/envelope"
)

func benchmarkVerify(b *testing.B, f fixture, messages [][]byte) {
	header := f.header()
	b.ReportAllocs()
	b.SetBytes(int64(len(messages[0])))
	for i := 0; b.Loop(); i++ {
		if v, err := f.receiver.Verify(messages[i%len(messages)], header, ""); err != nil || v.Outcome != envelope.Authorized {
			b.Fatal(v.Detail, err)
		}
	}
	b.ReportMetric(float64(len(messages[0])), "bytes")
}

// The messages differ, so that their signatures range over the key's whole table.
func BenchmarkVerify(b *testing.B) {
	for _, kind := range kinds {
		b.Run(kind.name, func(b *testing.B) {
			f := newFixture(b, kind.profile, kind.algorithm)
			messages := make([][]byte, 1024)
			for i := range messages {
				messages[i] = []byte(f.sign(b, fmt.Sprintf(`{"messageId":"m-%06d","contextId":"c-1","role":"ROLE_USER",`+
					`"parts":[{"text":"%s"},{"data":{"sku":"A-17","quantity":3,"price":19.99}}],`+
					`"metadata":{"dataTaint":{"labels":["pii"]}}}`, i, strings.Repeat("Ship the order. ", 20)), goodClaims()))
			}
			benchmarkVerify(b, f, messages)
		})
	}
}

// BenchmarkShapes shows that the time for each byte stays level up to the largest message.
func BenchmarkShapes(b *testing.B) {
	shapes := []struct {
		name, open, close string
		item              func(i int) string
	}{
		{"text", `"`, `"`, func(int) string { return "The quick brown fox" }},
		{"escapes", `"`, `"`, func(int) string { return `\u0001\u00e9` }},
		{"numbers", "[", "]", func(int) string { return "0" }},
		{"members", "{", "}", func(i int) string { return fmt.Sprintf(`"%x":0`, uint32(i)*2654435761) }},
		{"nests", "[", "]", func(int) string { return strings.Repeat(`{"":`, 120) + "0" + strings.Repeat("}", 120) }},
		{"labels", `{"metadata":{"dataTaint":{"labels":[`, "]}}}", func(i int) string { return fmt.Sprintf(`"%07d"`, 9999999-i) }},
	}
	f := newFixture(b, envelope.JWS, envelope.Ed25519)
	for _, shape := range shapes {
		for _, mebibytes := range []int{1, 8} {
			b.Run(fmt.Sprintf("%s-%dMiB", shape.name, mebibytes), func(b *testing.B) {
				text := []byte(`{"messageId":"m-1","parts":[` + shape.open + shape.item(0))
				for i := 1; len(text) < mebibytes<<20-2000; i++ {
					text = append(append(text, ','), shape.item(i)...)
				}
				benchmarkVerify(b, f, [][]byte{[]byte(f.sign(b, string(text)+shape.close+"]}", goodClaims()))})
			})
		}
	}
}
