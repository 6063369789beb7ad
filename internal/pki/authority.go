// Package pki is the cluster's own certificate authority. Every node holds its key and issues its
// own certificates, so none is ever stored, copied or left to expire.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"time"
)

// Authority is a CA certificate with its key.
type Authority struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// Stored is an Authority as bytes. It is a secret.
type Stored struct {
	Certificate []byte `json:"certificate"`
	Key         []byte `json:"key"`
}

// Fingerprint is the SHA-256 of a CA's certificate.
type Fingerprint [sha256.Size]byte

// The CA and the peers' certificates are valid whatever a node's clock says: a wrong clock must not
// split the cluster that would outvote it.
var (
	always  = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	forever = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
)

// New makes an authority.
func New(name string) (Stored, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Stored{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             always,
		NotAfter:              forever,
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return Stored{}, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return Stored{Certificate: cert, Key: der}, err
}

// Load parses a stored authority.
func (s Stored) Load() (*Authority, error) {
	cert, err := x509.ParseCertificate(s.Certificate)
	if err != nil {
		return nil, fmt.Errorf("the CA certificate: %w", err)
	}
	key, err := x509.ParseECPrivateKey(s.Key)
	if err != nil {
		return nil, fmt.Errorf("the CA key: %w", err)
	}
	return &Authority{cert, key}, nil
}

// PEM returns the certificate, which is public.
func (s Stored) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate})
}

// Fingerprint identifies the authority.
func (s Stored) Fingerprint() Fingerprint { return sha256.Sum256(s.Certificate) }

// issue makes a key and a certificate for it. The chain includes the CA, for those who know only
// its fingerprint.
func (a *Authority) issue(template *x509.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.KeyUsage = x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{der, a.cert.Raw}, PrivateKey: key}, nil
}
