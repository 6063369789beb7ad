package main

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/cmdline"
	"github.com/replay-ledger/ledgerd/internal/render"
)

type clusterCommands struct {
	Status statusCommand `cmd:"" help:"Show the nodes, and say what is wrong. Exits with 0 whenever a node answers."`
	Invite inviteCommand `cmd:"" help:"Print an invite for ledgerd serve --join."`
	CA     caCommand     `cmd:"" name:"ca" help:"Print the cluster's CA certificate."`
	Remove removeCommand `cmd:"" help:"Remove a node for good."`
}

type statusCommand struct{}

func (statusCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	status, err := ledger.Admin().GetStatus(ctx, &ledgerv1.GetStatusRequest{})
	if err != nil {
		return err
	}
	return out.answer(status, func() { render.Status(out, status) })
}

type inviteCommand struct {
	Uses uint32           `default:"1" help:"How many nodes may join with it."`
	TTL  cmdline.Duration `name:"ttl" default:"1h" help:"How long it lasts."`
}

func (c *inviteCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	if c.Uses == 0 {
		return errors.New("--uses must be at least 1")
	}
	resp, err := ledger.Admin().CreateInvite(ctx, &ledgerv1.CreateInviteRequest{Uses: c.Uses, Ttl: durationpb.New(time.Duration(c.TTL))})
	if err != nil {
		return err
	}
	return out.say(resp, "%s", resp.Invite)
}

type caCommand struct{}

func (caCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	resp, err := ledger.Admin().GetCA(ctx, &ledgerv1.GetCARequest{})
	if err != nil {
		return err
	}
	return out.answer(resp, func() { out.document(resp.Pem) })
}

type removeCommand struct {
	ID string `arg:"" help:"The node's id, as cluster status shows it."`
}

func (c *removeCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	resp, err := ledger.Admin().RemoveNode(ctx, &ledgerv1.RemoveNodeRequest{Id: c.ID})
	if err != nil {
		return uncertain(err)
	}
	return out.say(resp, "Removed node %s. Its folder holds the cluster's secrets, so delete it.", render.Name(c.ID))
}
