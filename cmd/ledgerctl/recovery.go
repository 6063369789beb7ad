package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/cmdline"
	"github.com/replay-ledger/ledgerd/internal/render"
)

type backupCommand struct {
	File string `arg:"" help:"Where to save it."`
}

func (c *backupCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	return out.save(ctx, c.File, "the backup", func(ctx context.Context, w io.Writer, result *saved) error {
		stream, err := ledger.Admin().Backup(ctx, &ledgerv1.BackupRequest{})
		if err != nil {
			return err
		}
		return download(stream, w, result, "bytes", func(chunk *ledgerv1.BackupResponse) (uint64, uint64) {
			return result.Bytes, chunk.TotalBytes
		})
	})
}

type fenceCommand struct {
	LongestLifetime cmdline.Duration `placeholder:"DURATION" help:"The longest maxLifetime ever in force, if the ledger may have forgotten it."`
	confirmation
}

func (c *fenceCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	if err := c.ask("Refuse, for every receiver, all envelopes issued until a minute from now?"); err != nil {
		return err
	}
	resp, err := ledger.Admin().Fence(ctx, &ledgerv1.FenceRequest{Now: timestamppb.Now(), LongestLifetime: durationpb.New(time.Duration(c.LongestLifetime))})
	if err != nil {
		return uncertain(err)
	}
	return out.say(resp, "The fence is set. %s", fenceBounds(resp))
}

type resumeCommand struct {
	Policy          string           `required:"" placeholder:"FILE" help:"Today's whole policy, which replaces the one in the backup."`
	LongestLifetime cmdline.Duration `required:"" placeholder:"DURATION" help:"The longest maxLifetime that any receiver ever had."`
	confirmation
}

func (c *resumeCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	text, _, err := readPolicy(c.Policy)
	if err != nil {
		return err
	}
	if !c.Yes {
		if err := previewResume(ctx, ledger, text); err != nil {
			return err
		}
	}
	if err := c.ask("Is every node of the old cluster stopped for good? Two live copies would each let an envelope through."); err != nil {
		return err
	}
	resp, err := ledger.Admin().Resume(ctx, &ledgerv1.ResumeRequest{
		Policy: text, Now: timestamppb.Now(), LongestLifetime: durationpb.New(time.Duration(c.LongestLifetime)), OldClusterStopped: true,
	})
	if err != nil {
		return uncertain(err)
	}
	return out.say(resp, "The ledger consumes again. %s\nThe restore dropped every old token: make new ones with ledgerctl token create.", fenceBounds(resp.Fence))
}

// previewResume shows how today's policy differs from the backup's.
func previewResume(ctx context.Context, ledger *client.Client, policy string) error {
	status, err := ledger.Admin().GetStatus(ctx, &ledgerv1.GetStatusRequest{})
	if err != nil {
		return err
	}
	if !status.Suspended {
		return errors.New("this ledger is not waiting to be resumed")
	}
	plan, err := ledger.Admin().ApplyPolicy(ctx, &ledgerv1.ApplyPolicyRequest{Policy: policy, Prune: true, DryRun: true})
	for _, change := range plan.GetChanges() {
		note("Resuming will %s the %s %s.", change.Action, change.Kind, render.Name(change.Name))
	}
	return err
}

func fenceBounds(fence *ledgerv1.FenceResponse) string {
	return fmt.Sprintf("Envelopes issued by %s are refused, and so is a Consume without issuedAt that expires by %s.",
		render.Time(fence.IssuedThrough), render.Time(fence.ExpiringThrough))
}
