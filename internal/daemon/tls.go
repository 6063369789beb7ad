package daemon

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/replay-ledger/ledgerd/ledger"
)

// reloadEvery is how soon a renewed certificate file is picked up.
const reloadEvery = 5 * time.Second

func tlsConfig(operator *operatorCertificate, node *ledger.Node, advertised string, clock func() time.Time) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if operator != nil {
		config.GetCertificate = operator.get
		return config
	}
	if clock == nil {
		clock = time.Now
	}
	config.GetCertificate = node.Authority().APICertificate(ownNames(advertised), clock)
	return config
}

// ownNames lists what a client might call this machine.
func ownNames(advertised string) []string {
	host, _, _ := net.SplitHostPort(advertised)
	names := []string{host, "localhost"}
	if hostname, err := os.Hostname(); err == nil {
		names = append(names, hostname)
	}
	addresses, _ := net.InterfaceAddrs() // without them, the names above still work
	for _, a := range addresses {
		if network, ok := a.(*net.IPNet); ok {
			names = append(names, network.IP.String())
		}
	}
	return names
}

// operatorCertificate is a certificate in files, which something else renews.
type operatorCertificate struct {
	certFile, keyFile string

	mu     sync.Mutex
	cert   *tls.Certificate
	loaded time.Time
}

func loadOperatorCertificate(certFile, keyFile string) (*operatorCertificate, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	c := &operatorCertificate{certFile: certFile, keyFile: keyFile}
	return c, c.load()
}

func (c *operatorCertificate) load() error {
	c.loaded = time.Now()
	cert, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("--tls-cert %s and --tls-key %s: %w", c.certFile, c.keyFile, err)
	}
	c.cert = &cert
	return nil
}

func (c *operatorCertificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.loaded) > reloadEvery {
		if err := c.load(); err != nil {
			slog.Warn("keeping the certificate that was loaded before", "error", err)
		}
	}
	return c.cert, nil
}
