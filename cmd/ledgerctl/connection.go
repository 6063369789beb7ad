package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"connectrpc.com/connect/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/cmdline"
)

// connection is opened only for a command whose Run takes a client, so the others need no token.
type connection struct {
	Addr      string           `noenv:"" placeholder:"URLS" help:"The nodes, comma-separated; http://127.0.0.1:7420 by default ($$LEDGER_ADDR)."`
	Token     string           `noenv:"" xor:"token" help:"The bearer token. Other users can see a flag, so prefer the variable ($$LEDGER_TOKEN)."`
	TokenFile string           `noenv:"" xor:"token" placeholder:"FILE" help:"A file that holds the token ($$LEDGER_TOKEN_FILE)."`
	CA        string           `noenv:"" name:"ca" placeholder:"FILE" help:"The certificates to trust ($$LEDGER_CA)."`
	Timeout   cmdline.Duration `default:"10s" help:"How long to go on looking for a node that answers."`
}

func (c *connection) open() (_ *client.Client, err error) {
	cfg := client.FromEnv()
	if c.Addr != "" {
		cfg.Addresses = strings.Split(c.Addr, ",")
	}
	// Either flag overrides both variables.
	if c.Token != "" || c.TokenFile != "" {
		cfg.Token, cfg.TokenFile = c.Token, c.TokenFile
	}
	cfg.CAFile, cfg.Timeout = cmp.Or(c.CA, cfg.CAFile), time.Duration(c.Timeout)
	for _, path := range []*string{&cfg.TokenFile, &cfg.CAFile} {
		if *path == "-" {
			if *path, err = "/dev/stdin", claimStdin(); err != nil {
				return nil, err
			}
		}
	}
	return client.New(cfg)
}

// revisionTries is enough for a script that makes some dozens of changes in parallel.
const revisionTries = 50

// expectation makes a change to policy or tokens name its revision, so that a request which is held
// up on its way cannot undo a later change.
type expectation struct {
	Revision *uint64 `placeholder:"N" help:"Fail unless policy and tokens are still at this revision."`
}

// change calls write with the revision that the user named, or else with the current one.
func (e expectation) change(ctx context.Context, ledger *client.Client, write func(revision *uint64) error) error {
	if e.Revision != nil {
		return uncertain(write(e.Revision))
	}
	for try := 1; ; try++ {
		current, err := ledger.Admin().GetPolicyFile(ctx, &ledgerv1.GetPolicyFileRequest{})
		if connect.CodeOf(err) == connect.CodePermissionDenied {
			// The write's own refusal names the role that it needs.
			return write(new(uint64))
		}
		if err != nil {
			return err
		}
		if err = write(&current.Revision); connect.CodeOf(err) != connect.CodeAborted || try == revisionTries {
			return uncertain(err)
		}
		time.Sleep(rand.N(time.Duration(try) * 10 * time.Millisecond))
	}
}

// uncertain warns that a write which got no answer may still have been committed.
func uncertain(err error) error {
	if client.Unavailable(err) {
		return fmt.Errorf("%w\nIt may have taken effect all the same; look before you try again", err)
	}
	return err
}
