package pki

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func chainOf(cert *tls.Certificate) (chain []*x509.Certificate) {
	for _, der := range cert.Certificate {
		chain = append(chain, must(x509.ParseCertificate(der)))
	}
	return chain
}

func TestOnlyAPeerCertificateOfTheSameCANamesAPeer(t *testing.T) {
	stored := must(New("ours"))
	ours, theirs := must(stored.Load()), must(must(New("ours")).Load())
	peer := chainOf(must(ours.PeerCertificate("n1")))
	if id, err := stored.Fingerprint().PeerID(peer); id != "n1" {
		t.Errorf("a peer: %q, %v", id, err)
	}
	foreign := chainOf(must(theirs.PeerCertificate("n1")))
	for what, chain := range map[string][]*x509.Certificate{
		"none":                 nil,
		"another CA's":         foreign,
		"another's under ours": {foreign[0], peer[1]},
		"the CA's own":         {peer[1], peer[1]},
		"the API's":            chainOf(must(ours.APICertificate([]string{"n1"}, time.Now)(nil))),
	} {
		if id, err := stored.Fingerprint().PeerID(chain); err == nil {
			t.Errorf("%s passed as %q", what, id)
		}
	}
}

func TestTheAPICertificateRenewsItself(t *testing.T) {
	stored := must(New("ours"))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(stored.PEM())
	now := time.Now()
	get := must(stored.Load()).APICertificate([]string{"ledger-1", "127.0.0.1"}, func() time.Time { return now })
	for _, step := range []time.Duration{0, time.Hour, 89 * 24 * time.Hour, 400 * 24 * time.Hour, -800 * 24 * time.Hour} {
		now = now.Add(step)
		for _, host := range []string{"ledger-1", "127.0.0.1"} {
			if _, err := chainOf(must(get(nil)))[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: now}); err != nil {
				t.Errorf("after a step of %s: %v", step, err)
			}
		}
	}
}
