package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/replay-ledger/ledgerd/bench/internal/drive"
	"github.com/replay-ledger/ledgerd/bench/internal/report"
	"github.com/replay-ledger/ledgerd/bench/internal/system"
	"github.com/replay-ledger/ledgerd/bench/internal/work"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

// The receivers that load makes have fixed names, so that each run replaces those of the last.
const (
	loadKeysRecipient = "urn:ledgerd-bench:consume"
	loadRecipient     = "urn:ledgerd-bench:authorize"
	loadIssuer        = "urn:ledgerd-bench:issuer"
)

type loadCommand struct {
	Addr      []string `required:"" env:"LEDGER_ADDR" placeholder:"URL" help:"The nodes' URLs."`
	Token     string   `env:"LEDGER_TOKEN" help:"An admin's token, or with --recipient a receiver's."`
	TokenFile string   `env:"LEDGER_TOKEN_FILE" placeholder:"FILE" help:"A file that holds the token."`
	CA        string   `name:"ca" env:"LEDGER_CA" placeholder:"FILE" help:"The cluster's ca.pem."`

	Workload  string `default:"consume" enum:"consume,authorize" help:"consume leaves keys that expire. authorize also leaves a record of each call, for ever."`
	Recipient string `placeholder:"ID" help:"For consume: use this receiver, whose profile must be external, and change no policy."`
	Callers   count  `default:"64" help:"Concurrent callers."`
	Clients   count  `default:"1" help:"Clients that the callers are dealt out to."`
	Rate      count  `help:"Calls per second, in an open loop. The default is a closed loop, as fast as the cluster answers."`
	Duration  span   `default:"10s" help:"How long to measure."`
	Lifetime  span   `default:"1m" help:"How long each key lives. For authorize it starts after the run."`
	Yes       bool   `help:"Agree to the permanent records that authorize writes."`
}

func (c *loadCommand) Run(ctx context.Context, l *lab) error {
	switch {
	case c.Workload == report.Authorize && c.Recipient != "":
		return errors.New("--recipient is only for consume: authorize needs a receiver that trusts the key which this run makes")
	case c.Workload == report.Authorize && !c.Yes:
		return errors.New("each authorize call leaves a record of about 1 KB on every node, which can never be deleted; use a cluster that you will throw away, and add --yes")
	}
	clients, disconnect, err := dialAll(int(c.Clients), func() (*client.Client, error) {
		return client.New(client.Config{Addresses: c.Addr, Token: strings.TrimSpace(c.Token), TokenFile: c.TokenFile, CAFile: c.CA})
	})
	if err != nil {
		return err
	}
	defer disconnect()
	s, spend, err := c.prepare(ctx, l, clients)
	if err != nil {
		return err
	}
	var result drive.Result
	if c.Rate == 0 {
		result, err = s.measure(ctx, c.Duration.loop(c.Callers), spend)
	} else {
		result, err = c.openLoop(ctx, l, s, spend)
	}
	if err != nil {
		return err
	}
	l.Run(c.Workload, result, "callers", c.Callers, "clients", c.Clients, "duplicatesRefused", s.refused)
	return nil
}

// prepare gives the cluster the receiver that the workload needs.
func (c *loadCommand) prepare(ctx context.Context, l *lab, clients []*client.Client) (*series, drive.Spend, error) {
	s, receiver := &series{shortLived: true}, work.External(loadKeysRecipient)
	receiver.Receivers[0].MaxLifetime = policy.Duration(c.Lifetime.Duration)
	spend := consuming(cmp.Or(c.Recipient, loadKeysRecipient), after(c.Lifetime.Duration), clients...)
	if c.Recipient != "" {
		return s, spend, nil
	}
	if c.Workload == report.Authorize {
		sender, err := work.NewUsualSender()
		if err != nil {
			return nil, nil, err
		}
		// Envelopes are signed ahead, and must outlast the signing and the run.
		sender.Recipient, sender.Signer.Issuer = loadRecipient, loadIssuer
		sender.Lifetime = (c.Lifetime.Duration + 10*c.Duration.Duration).Truncate(time.Second) + time.Second
		s.pool = &work.Pool{Sign: sender.Sign}
		receiver, spend = sender.Policy(), authorizing(sender, s.pool.Message, clients...)
	}
	err := system.Apply(ctx, clients[0], receiver)
	if connect.CodeOf(err) == connect.CodePermissionDenied {
		return nil, nil, fmt.Errorf("%w; load makes a receiver of its own, which takes an admin's token, unless --recipient names one with \"profile: external\"", err)
	} else if err != nil {
		return nil, nil, err
	}
	l.Notef("added the receiver %s to the policy, where it stays until \"ledgerctl policy apply --prune\"; the change's record is permanent", receiver.Receivers[0].Recipient)
	return s, spend, nil
}

func (c *loadCommand) openLoop(ctx context.Context, l *lab, s *series, spend drive.Spend) (drive.Result, error) {
	if err := s.sign(ctx, uint64(float64(c.Rate)*c.Duration.Seconds())+1); err != nil {
		return drive.Result{}, err
	}
	result, err := drive.Open{
		Rate: float64(c.Rate), Duration: c.Duration.Duration, Callers: int(c.Callers), Every: c.Duration.Duration / 10,
		Report: func(at time.Duration, period drive.Result) error {
			l.Run("period", period, "atSeconds", at.Seconds())
			return nil
		},
	}.Run(ctx, spend.Fresh(0))
	if err != nil {
		return result, err
	}
	s.next = result.Issued
	return result, s.checkOnce(ctx, spend, 0)
}
