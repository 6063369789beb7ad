package client

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"
)

// DefaultAddress is where "ledgerd serve" listens unless told otherwise.
const DefaultAddress = "http://127.0.0.1:7420"

// Config says how to reach a cluster.
type Config struct {
	// Addresses are the URLs of some or all of the nodes. The default is DefaultAddress.
	Addresses []string
	// Token is the bearer token. If it is empty, it is read from TokenFile.
	Token, TokenFile string
	// CAFile holds the certificates to trust, in PEM, as "ledgerctl cluster ca" prints them. The
	// default is the system's.
	CAFile string
	// Timeout is how long a call goes on trying. The default is DefaultTimeout.
	Timeout time.Duration
}

// FromEnv reads LEDGER_ADDR (URLs, comma-separated), LEDGER_TOKEN, LEDGER_TOKEN_FILE and LEDGER_CA.
func FromEnv() Config {
	return Config{
		Addresses: strings.Split(os.Getenv("LEDGER_ADDR"), ","),
		Token:     os.Getenv("LEDGER_TOKEN"),
		TokenFile: os.Getenv("LEDGER_TOKEN_FILE"),
		CAFile:    os.Getenv("LEDGER_CA"),
	}
}

func (cfg Config) nodes() (nodes []*url.URL, err error) {
	for _, address := range cfg.Addresses {
		if address = strings.TrimSpace(address); address == "" {
			continue
		}
		node, err := parseAddress(address)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	if len(nodes) == 0 {
		return Config{Addresses: []string{DefaultAddress}}.nodes()
	}
	return nodes, nil
}

func parseAddress(address string) (*url.URL, error) {
	node, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || node.Host == "" || node.Scheme != "http" && node.Scheme != "https" {
		return nil, fmt.Errorf("the ledger address %q is not a URL like %s or https://ledger-1.example:7420", address, DefaultAddress)
	}
	if host := node.Hostname(); node.Scheme == "http" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("the ledger address %q would send the token in the clear; off loopback the ledger speaks https", address)
	}
	return node, nil
}

func (cfg Config) token() (string, error) {
	token := cfg.Token
	if token == "" && cfg.TokenFile != "" {
		text, err := os.ReadFile(cfg.TokenFile)
		if err != nil {
			return "", fmt.Errorf("reading the token: %w", err)
		}
		token = strings.TrimPrefix(string(text), "\uFEFF")
	}
	token = strings.TrimSpace(token)
	switch {
	case token == "":
		return "", errors.New("there is no token; set LEDGER_TOKEN or LEDGER_TOKEN_FILE")
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", errors.New("the token has spaces, several lines or characters outside ASCII; give the token alone")
	}
	return token, nil
}

func (cfg Config) tls() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if cfg.CAFile == "" {
		return config, nil
	}
	text, err := os.ReadFile(cfg.CAFile)
	if err != nil {
		return nil, fmt.Errorf("reading the CA: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(text), "\uFEFF"))) {
		return nil, fmt.Errorf("%s holds no PEM certificate", cfg.CAFile)
	}
	return config, nil
}
