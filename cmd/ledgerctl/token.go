package main

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/render"
)

type tokenCommands struct {
	Create createTokenCommand `cmd:"" help:"Make a token and print it. It cannot be shown again."`
	List   listTokensCommand  `cmd:"" help:"List the tokens' names and roles."`
	Revoke revokeTokenCommand `cmd:"" help:"Revoke a token on every node."`
}

type createTokenCommand struct {
	Role       []string `required:"" placeholder:"ROLE" complete:"receiver,declassifier,auditor,metrics,admin" help:"receiver, declassifier, auditor, metrics or admin. Repeatable."`
	Recipient  []string `sep:"none" placeholder:"ID" help:"A recipient that a receiver or declassifier may act for. Repeatable."`
	SecretFile string   `placeholder:"FILE" help:"Take the token from this file instead of making one."`
	Name       string   `arg:"" help:"The name under which the log shows what it does."`
	expectation
}

func (c *createTokenCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	req := &ledgerv1.CreateTokenRequest{Name: c.Name, Roles: c.Role, Recipients: c.Recipient}
	if c.SecretFile != "" {
		secret, err := readText(c.SecretFile, smallFileBytes)
		if err != nil {
			return err
		}
		if !utf8.Valid(secret) {
			return fmt.Errorf("%s is not UTF-8 text; the secret must be printable ASCII", nameOf(c.SecretFile))
		}
		req.Secret = strings.TrimSpace(string(secret))
	}
	var resp *ledgerv1.CreateTokenResponse
	err := c.change(ctx, ledger, func(revision *uint64) (err error) {
		req.ExpectedRevision = revision
		resp, err = ledger.Admin().CreateToken(ctx, req)
		return err
	})
	if err != nil {
		return err
	}
	return out.say(resp, "%s", resp.Token)
}

type listTokensCommand struct{}

func (listTokensCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	resp, err := ledger.Admin().ListTokens(ctx, &ledgerv1.ListTokensRequest{})
	if err != nil {
		return err
	}
	return out.answer(resp, func() {
		rows := [][]string{{"NAME", "ROLES", "CREATED", "RECIPIENTS"}}
		for _, t := range resp.Tokens {
			rows = append(rows, []string{render.Name(t.Name), render.Names(t.Roles), render.Time(t.CreatedAt), render.Names(t.Recipients)})
		}
		render.Table(out, "", rows)
	})
}

type revokeTokenCommand struct {
	Name string `arg:"" help:"The token's name."`
	expectation
}

func (c *revokeTokenCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	var resp *ledgerv1.RevokeTokenResponse
	err := c.change(ctx, ledger, func(revision *uint64) (err error) {
		resp, err = ledger.Admin().RevokeToken(ctx, &ledgerv1.RevokeTokenRequest{Name: c.Name, ExpectedRevision: revision})
		return err
	})
	if err != nil {
		return err
	}
	return out.say(resp, "Revoked %s, as revision %d.", render.Name(c.Name), resp.Revision)
}
