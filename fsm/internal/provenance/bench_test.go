package provenance

import (
	"crypto/sha512"
	"encoding/base64"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
)

var benchRecords = flag.Int("records", 100_000, "the size of the log in BenchmarkLookup")

func benchID(i int) string { return fmt.Sprintf("%x", hashFields(fmt.Sprint(i))) }

// jwsRecord has the size and the entropy of a real one, with random bytes for a signature.
func jwsRecord(i int) *ledgerv1.Record {
	id, encode := benchID(i), base64.RawURLEncoding.EncodeToString
	random := sha512.Sum512([]byte(id))
	signature := sha512.Sum512(random[:])
	digest, at := fmt.Sprintf("sha256:%x", random[:32]), time.UnixMicro(epochMicros+int64(i)*40).UTC()
	claims := fmt.Appendf(nil, `{"profile":"jws/v1","issuer":"https://issuer.example","caller":"agent://buyer","recipient":"https://orders.example/a2a",`+
		`"purpose":"place-order","contextProtocol":"a2a-message/jcs-sha256/v1","messageId":%q,"payloadDigest":%q,"nonce":%q,"issuedAt":%q,"validUntil":%q}`,
		id, digest, encode(random[32:48]), at.Format(time.RFC3339Nano), at.Add(time.Minute).Format(time.RFC3339Nano))
	return &ledgerv1.Record{Kind: audit.KindAuthorized, Principal: "orders", Subject: message(id), Labels: []string{"pii"},
		Recipient: "https://orders.example/a2a", Caller: "agent://buyer", Issuer: "https://issuer.example", Purpose: "place-order",
		KeyThumbprint: "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k", Digest: digest, Profile: "jws",
		Envelope: encode([]byte(`{"alg":"EdDSA","kid":"k1","typ":"a2a-envelope+jws"}`)) + "." + encode(claims) + "." + encode(signature[:])}
}

func BenchmarkAppend(b *testing.B) {
	records := count(b.N, jwsRecord)
	h := newHarnessOn(b, nil, b.TempDir())
	b.ReportAllocs()
	b.ResetTimer()
	h.writeMany(b.N, func(i int) *ledgerv1.Record { return records[i] })
}

func BenchmarkLookup(b *testing.B) {
	h := newHarnessOn(b, nil, b.TempDir())
	h.writeMany(*benchRecords, jwsRecord)
	h.ok(h.db.Flush())
	for b.Loop() {
		if !h.provenancePage(&ledgerv1.GetProvenanceRequest{Subject: message(benchID(rand.IntN(*benchRecords)))}).Known {
			b.Fatal("a record is missing")
		}
	}
	b.ReportMetric(float64(h.db.Metrics().Total().TablesSize)/float64(*benchRecords), "diskB/record")
	b.Log("\n", h.db.Metrics())
}
