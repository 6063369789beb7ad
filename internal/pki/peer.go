package pki

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"slices"
)

// peerUnit sets a peer's certificate apart from an API certificate of the same CA.
const peerUnit = "ledgerd peer"

// PeerCertificate issues the certificate by which a node's peers know it.
func (a *Authority) PeerCertificate(id string) (*tls.Certificate, error) {
	return a.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: id, OrganizationalUnit: []string{peerUnit}},
		NotBefore:   always,
		NotAfter:    forever,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

// PeerID returns the node id in a chain that the CA with this fingerprint issued.
func (f Fingerprint) PeerID(chain []*x509.Certificate) (string, error) {
	if len(chain) != 2 || sha256.Sum256(chain[1].Raw) != f {
		return "", errors.New("its certificate is not from this ledger's CA")
	}
	leaf := chain[0]
	if err := leaf.CheckSignatureFrom(chain[1]); err != nil {
		return "", err
	}
	if !slices.Contains(leaf.Subject.OrganizationalUnit, peerUnit) {
		return "", errors.New("its certificate is not a peer's")
	}
	return leaf.Subject.CommonName, nil
}
