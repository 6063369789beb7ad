package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/render"
)

type auditCommands struct {
	Key        auditKeyCommand    `cmd:"" help:"Print the key that verifies checkpoints."`
	Checkpoint checkpointCommand  `cmd:"" help:"Print a signed checkpoint of the log."`
	Export     exportCommand      `cmd:"" help:"Save the log, or a range of it, as JSON Lines that verify offline."`
	Bundle     bundleCommand      `cmd:"" help:"Save one message's records, with all that proves them offline."`
	Verify     auditVerifyCommand `cmd:"" help:"Verify an export or a bundle, offline."`
}

type auditKeyCommand struct{}

func (auditKeyCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	resp, err := ledger.Ledger().GetCheckpoint(ctx, &ledgerv1.GetCheckpointRequest{})
	if err != nil {
		return err
	}
	return out.say(resp, "%s", render.Text(resp.VerifierKey))
}

type checkpointCommand struct {
	Since string `placeholder:"CHECKPOINT" help:"A checkpoint saved earlier. Fail unless the ledger proves that its log has only grown."`
}

func (c *checkpointCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	earlier, err := readCheckpoint(c.Since)
	if err != nil {
		return err
	}
	resp, err := ledger.Ledger().GetCheckpoint(ctx, &ledgerv1.GetCheckpointRequest{})
	if err != nil {
		return err
	}
	if earlier != "" {
		if err := proveGrowth(ctx, ledger, earlier, resp); err != nil {
			return err
		}
	}
	return out.answer(resp, func() { out.document(resp.Checkpoint) })
}

func proveGrowth(ctx context.Context, ledger *client.Client, earlier string, now *ledgerv1.GetCheckpointResponse) error {
	old, err := audit.ParseCheckpoint(earlier)
	if err != nil {
		return err
	}
	// A log that shrank has no proof to ask for, and fails without one.
	var proof *ledgerv1.GetProofResponse
	if old.Size < now.Size {
		if proof, err = ledger.Ledger().GetProof(ctx, &ledgerv1.GetProofRequest{Size: now.Size, OldSize: &old.Size}); err != nil {
			return err
		}
	}
	if err := audit.VerifyConsistency(now.VerifierKey, earlier, now.Checkpoint, proof.GetHashes()); err != nil {
		return err
	}
	note("The log has only grown, from %s to %d.", render.Count(old.Size, "record"), now.Size)
	return nil
}

// readCheckpoint takes a file, or the lines of a checkpoint themselves.
func readCheckpoint(given string) (string, error) {
	if given == "" || strings.Contains(given, "\n") {
		return given, nil
	}
	text, err := readText(given, smallFileBytes)
	return string(text), err
}

type exportCommand struct {
	rangeFlags
	File string `arg:"" help:"Where to save it."`
}

func (c *exportCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	return out.save(ctx, c.File, "the export", func(ctx context.Context, w io.Writer, result *saved) error {
		stream, err := ledger.Ledger().Export(ctx, &ledgerv1.ExportRequest{
			FromPosition: c.From, ToPosition: c.To, FromTime: c.Since.Start(), ToTime: c.Until.End(),
		})
		if err != nil {
			return err
		}
		return download(stream, w, result, "records", func(chunk *ledgerv1.ExportResponse) (uint64, uint64) {
			result.Records = chunk.Done
			return chunk.Done, chunk.Total
		})
	})
}

type bundleCommand struct {
	MessageID string `arg:"" name:"message-id" help:"The message's id."`
	File      string `arg:"" default:"-" help:"Where to save it; standard output by default."`
}

func (c *bundleCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	return out.save(ctx, c.File, "the bundle", func(ctx context.Context, w io.Writer, result *saved) error {
		resp, err := ledger.Ledger().GetBundle(ctx, &ledgerv1.GetBundleRequest{Subject: &ledgerv1.Subject{MessageId: c.MessageID}})
		if err != nil {
			return err
		}
		result.Bytes = uint64(len(resp.Bundle))
		_, err = io.WriteString(w, resp.Bundle)
		return err
	})
}

type auditVerifyCommand struct {
	Key     string `required:"" placeholder:"KEY" help:"What audit key printed, or a file that holds it."`
	Since   string `placeholder:"CHECKPOINT" help:"A checkpoint saved earlier. Fail unless the file shows that the log has only grown."`
	Message string `placeholder:"FILE" help:"For a bundle: fail unless it authorizes exactly this message."`
	File    string `arg:"" help:"An export or a bundle."`
}

// verification is the JSON of audit verify, which has no counterpart in the API.
type verification struct {
	Verified bool   `json:"verified"`
	Detail   string `json:"detail,omitempty"`
	*audit.Report
}

func (c *auditVerifyCommand) Run(out *output) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	file, err := openFile(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	report, err := audit.Verify(file, options)
	if errors.Is(err, audit.ErrFailed) {
		return errors.Join(err, out.answer(verification{Detail: err.Error()}, func() {}))
	}
	if err != nil {
		return err
	}
	return out.answer(verification{Verified: true, Report: report}, func() { render.Report(out, report) })
}

func (c *auditVerifyCommand) options() (o audit.Options, err error) {
	o.Key = c.Key
	// A verifier key is a name, a hash and the key, joined by plus signs.
	if _, err := os.Stat(c.Key); err == nil || !strings.Contains(c.Key, "+") {
		key, err := readText(c.Key, smallFileBytes)
		if err != nil {
			return o, fmt.Errorf("--key is neither what audit key prints nor a file that holds it: %w", err)
		}
		o.Key = string(key)
	}
	if o.Since, err = readCheckpoint(c.Since); err != nil {
		return o, err
	}
	if c.Message != "" {
		o.Message, err = readFile(c.Message, limit.MessageBytes)
	}
	return o, err
}
