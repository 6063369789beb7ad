package pki

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"sync"
	"time"
)

const (
	apiLifetime = 90 * 24 * time.Hour
	// apiBackdate lets a client whose clock is behind this node's connect.
	apiBackdate = 7 * 24 * time.Hour
	apiRenewal  = 24 * time.Hour
)

// APICertificate returns a tls.Config.GetCertificate for the given host names and addresses. It
// issues a new certificate each day, and whenever the clock has stepped by as much.
func (a *Authority) APICertificate(hosts []string, clock func() time.Time) func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	var (
		mu      sync.Mutex
		current *tls.Certificate
		issued  time.Time
	)
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		now := clock().Round(0) // the wall clock, which is what clients judge by
		if current != nil && now.Sub(issued).Abs() < apiRenewal {
			return current, nil
		}
		cert, err := a.issue(apiTemplate(hosts, now))
		if err == nil {
			current, issued = cert, now
		}
		return cert, err
	}
}

func apiTemplate(hosts []string, now time.Time) *x509.Certificate {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "ledgerd API"},
		NotBefore:   now.Add(-apiBackdate),
		NotAfter:    now.Add(apiLifetime),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return template
}
