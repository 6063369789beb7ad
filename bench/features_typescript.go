package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os/exec"
	"time"

	"github.com/replay-ledger/ledgerd/bench/internal/drive"
	"github.com/replay-ledger/ledgerd/bench/internal/system"
	"github.com/replay-ledger/ledgerd/bench/internal/work"
)

const typescriptPackage = "../client/js"

//go:embed features_typescript.mjs
var typescriptLoop string

// typescriptJob is what the loop in Node reads. Without messages it consumes keys.
type typescriptJob struct {
	Callers    count    `json:"callers"`
	Calls      int      `json:"calls"`
	Recipient  string   `json:"recipient"`
	Extensions []string `json:"extensions"`
	Messages   []string `json:"messages,omitempty"`
}

// typescript times the TypeScript client, which speaks JSON.
func (t tour) typescript(ctx context.Context) error {
	if exec.CommandContext(ctx, "npm", "run", "--prefix", typescriptPackage, "build").Run() != nil {
		return &system.MissingError{Program: "the TypeScript compiler", Install: "npm ci --prefix client/js"}
	}
	return t.withSender(ctx, nodes(3), func(ledger *system.Ledger, sender *work.Sender) error {
		for _, callers := range t.Callers {
			calls := min(3000*int(callers), 50_000)
			if err := t.inNode(ctx, ledger, *sender, "consume", typescriptJob{Callers: callers, Calls: 2 * calls}, 0); err != nil {
				return err
			}
			if err := t.inNode(ctx, ledger, *sender, "authorize, 1 KB", typescriptJob{Callers: callers, Calls: calls}, work.MessageBytes); err != nil {
				return err
			}
		}
		return t.inNode(ctx, ledger, *sender, "authorize, 1 MB", typescriptJob{Callers: 1, Calls: 30}, 1e6)
	})
}

func (t tour) inNode(ctx context.Context, ledger *system.Ledger, sender work.Sender, name string, job typescriptJob, messageBytes int) error {
	job.Recipient = system.KeysRecipient
	if messageBytes > 0 {
		sender.IDs, sender.Bytes = work.NewNames(), messageBytes
		job.Recipient, job.Extensions = sender.Recipient, sender.Request(nil).Extensions
		for i := range job.Calls {
			message, err := sender.Sign(uint64(i))
			if err != nil {
				return err
			}
			job.Messages = append(job.Messages, string(message))
		}
	}
	input, err := json.Marshal(job)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "node", "--input-type=module", "--eval", typescriptLoop)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = typescriptPackage, ledger.Env(), bytes.NewReader(input), t.Notes
	output, err := cmd.Output()
	var timed struct {
		Elapsed   time.Duration
		Latencies []time.Duration
	}
	if err == nil {
		err = json.Unmarshal(output, &timed)
	}
	if err != nil {
		return fmt.Errorf("%s in Node: %w", name, err)
	}
	result := drive.Result{Calls: uint64(job.Calls), Elapsed: timed.Elapsed, Latency: new(drive.Histogram)}
	for _, latency := range timed.Latencies {
		result.Latency.Add(latency)
	}
	t.Printer.Run("TypeScript "+name, result, "callers", job.Callers)
	return nil
}
