package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/cmdline"
	"github.com/replay-ledger/ledgerd/internal/gate"
)

type gateCommand struct {
	Listen    string `required:"" placeholder:"ADDR" help:"Where senders reach the gate."`
	Upstream  string `required:"" placeholder:"URL" help:"The agent's origin, such as http://127.0.0.1:9000. Nothing else should be able to reach it."`
	Recipient string `required:"" placeholder:"ID" help:"The agent's recipient in the ledger's policy."`

	RefuseLabel []string `sep:"none" placeholder:"LABEL" help:"Refuse messages that have this label, or whose labels are not fully known."`
	Purpose     string   `help:"Demand this one of the policy's purposes."`
	OpenPath    []string `sep:"none" placeholder:"PATH" help:"Let a GET reach this exact path, though it is no A2A call."`
	AllowPush   bool     `help:"Allow push notifications. They do not pass the gate, so it cannot label or record them."`
	Required    bool     `help:"Mark the envelope extension as required on the card. Envelopes are demanded either way."`
	Observe     bool     `help:"Refuse nothing; log and count what would be refused."`

	PublicURL       string           `name:"public-url" placeholder:"URL" help:"The gate's address on the card, if not the one that the card was asked for at."`
	UpstreamTimeout cmdline.Duration `default:"10m" help:"How long the agent may stay silent."`
	TLSCert         string           `name:"tls-cert" and:"tls" placeholder:"FILE" help:"Serve HTTPS with this certificate."`
	TLSKey          string           `name:"tls-key" and:"tls" placeholder:"FILE" help:"Its key."`

	Addr      string `env:"-" placeholder:"URLS" help:"The ledger's nodes, comma-separated; http://127.0.0.1:7420 by default ($$LEDGER_ADDR)."`
	Token     string `env:"-" xor:"token" help:"A receiver token. Other users can see a flag, so prefer the variable ($$LEDGER_TOKEN)."`
	TokenFile string `env:"-" xor:"token" placeholder:"FILE" help:"A file that holds the token ($$LEDGER_TOKEN_FILE)."`
	CA        string `env:"-" name:"ca" placeholder:"FILE" help:"The ledger's certificates to trust ($$LEDGER_CA)."`
}

func (c *gateCommand) Run(ctx context.Context) error {
	ledger, err := c.connect()
	if err != nil {
		return err
	}
	defer ledger.Close()
	config := gate.Config{
		Ledger: ledger, Recipient: c.Recipient, Upstream: c.Upstream, PublicURL: c.PublicURL,
		Purpose: c.Purpose, OpenPaths: c.OpenPath, AllowPush: c.AllowPush, Required: c.Required, Observe: c.Observe,
		UpstreamTimeout: time.Duration(c.UpstreamTimeout),
	}
	for _, labels := range c.RefuseLabel {
		config.RefuseLabels = append(config.RefuseLabels, strings.Split(labels, ",")...)
	}
	g, err := gate.New(ctx, config)
	if err != nil {
		return err
	}
	listener, err := c.listen()
	if err != nil {
		return err
	}
	slog.Info("the gate is open", "listen", listener.Addr().String(), "upstream", c.Upstream, "recipient", c.Recipient)
	if c.Observe {
		slog.Warn("observe mode: nothing is refused")
	}
	return g.Serve(ctx, listener)
}

func (c *gateCommand) connect() (*client.Client, error) {
	config := client.FromEnv()
	if c.Addr != "" {
		config.Addresses = strings.Split(c.Addr, ",")
	}
	if c.Token != "" || c.TokenFile != "" {
		config.Token, config.TokenFile = c.Token, c.TokenFile
	}
	config.CAFile = cmp.Or(c.CA, config.CAFile)
	return client.New(config)
}

func (c *gateCommand) listen() (net.Listener, error) {
	if c.TLSCert == "" {
		return net.Listen("tcp", c.Listen)
	}
	certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("reading --tls-cert and --tls-key: %w", err)
	}
	return tls.Listen("tcp", c.Listen, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
}
