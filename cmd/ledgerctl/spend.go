package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/cmdline"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/render"
)

// delivery is a message as its receiver got it.
type delivery struct {
	Recipient   string  `required:"" placeholder:"ID" help:"The receiver."`
	Extensions  *string `placeholder:"HEADER" help:"The A2A-Extensions header. Without this flag the extension counts as activated."`
	Purpose     string  `help:"Demand this purpose, out of those that the policy allows."`
	MessageFile string  `arg:"" help:"The A2A Message, as it was on the wire."`
}

type authorizeCommand struct{ delivery }

func (c *authorizeCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	message, err := readFile(c.MessageFile, limit.MessageBytes)
	if err != nil {
		return err
	}
	if c.Extensions == nil {
		receiver, err := ledger.Ledger().GetPolicy(ctx, &ledgerv1.GetPolicyRequest{Recipient: c.Recipient})
		if err != nil {
			return err
		}
		c.Extensions = &receiver.ExtensionUri
	}
	resp, err := ledger.Authorize(ctx, client.Request{Recipient: c.Recipient, Message: message, Extensions: []string{*c.Extensions}, Purpose: c.Purpose})
	if refusal, ok := errors.AsType[*client.Refusal](err); ok {
		resp, err = refusal.Answer, errRefused
	} else if err != nil {
		return uncertain(err)
	}
	return cmp.Or(out.answer(resp, func() { render.Verdict(out, resp) }), err)
}

type consumeCommand struct {
	Recipient string           `required:"" placeholder:"ID" help:"A receiver with the external profile."`
	ExpiresAt cmdline.Time     `required:"" xor:"expiry" placeholder:"TIME" help:"When whatever carries the key expires."`
	TTL       cmdline.Duration `required:"" xor:"expiry" name:"ttl" placeholder:"DURATION" help:"The same, counted from now."`
	IssuedAt  cmdline.Time     `placeholder:"TIME" help:"When it was issued. With this, a fence refuses it for less time."`
	Key       string           `arg:"" help:"What may be spent once, such as a nonce."`
}

func (c *consumeCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	err := ledger.Consume(ctx, client.Key{
		Recipient: c.Recipient, Key: c.Key,
		ExpiresAt: c.ExpiresAt.Or(time.Now().Add(time.Duration(c.TTL))), IssuedAt: c.IssuedAt.Or(time.Time{}),
	})
	resp := &ledgerv1.ConsumeResponse{Outcome: "consumed"}
	if refusal, ok := errors.AsType[*client.Refusal](err); ok {
		resp.Outcome, resp.Reason, resp.Detail, err = string(refusal.Outcome), string(refusal.Reason), refusal.Detail, errRefused
	} else if err != nil {
		return uncertain(err)
	}
	return cmp.Or(out.say(resp, "%s", render.Outcome(resp.Outcome, resp.Reason, resp.Detail)), err)
}
