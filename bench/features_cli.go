package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/replay-ledger/ledgerd/bench/internal/drive"
	"github.com/replay-ledger/ledgerd/bench/internal/system"
	"github.com/replay-ledger/ledgerd/bench/internal/work"
	"github.com/replay-ledger/ledgerd/internal/limit"
)

// cli times whole runs of ledgerctl, from the start of the process to its exit.
func (t tour) cli(ctx context.Context) error {
	binary, err := system.BuildOurs(ctx, "ledgerctl")
	if err != nil {
		return err
	}
	return t.withSender(ctx, nodes(3), func(ledger *system.Ledger, sender *work.Sender) error {
		records := t.Records[len(t.Records)-1]
		if _, err := fill(ctx, authorizing(sender, sender.SignBare, ledger.Admin), 0, uint64(records)); err != nil {
			return err
		}
		ledgerctl := func(stdin []byte, args ...string) (string, error) {
			var stderr bytes.Buffer
			cmd := exec.CommandContext(ctx, binary, args...)
			cmd.Env, cmd.Stdin, cmd.Stderr = ledger.Env(), bytes.NewReader(stdin), &stderr
			out, err := cmd.Output()
			if err != nil {
				return "", fmt.Errorf("ledgerctl %s: %w: %s", args[0], err, &stderr)
			}
			return strings.TrimSpace(string(out)), nil
		}
		key, err := ledgerctl(nil, "audit", "key")
		if err != nil {
			return err
		}
		export := filepath.Join(ledger.First.Dir, "..", "export.jsonl")
		for _, c := range []struct {
			name string
			runs uint64
			// bytes is the size of the new message that each run reads, if it reads one.
			bytes int
			args  []string
		}{
			{"authorize, 1 KB", 20, work.MessageBytes, []string{"authorize", "--recipient", sender.Recipient, "-"}},
			{"authorize, 8 MiB", 3, limit.MessageBytes, []string{"authorize", "--recipient", sender.Recipient, "-"}},
			{"provenance", 20, 0, []string{"provenance", sender.IDs.UUID(0)}},
			{"cluster status", 20, 0, []string{"cluster", "status"}},
			{"log, all", 1, 0, []string{"log"}},
			{"log --json, all", 1, 0, []string{"log", "--json"}},
			{"log, no match", 3, 0, []string{"log", "--caller", "nobody"}},
			{"audit export", 1, 0, []string{"audit", "export", export}},
			{"audit verify", 1, 0, []string{"audit", "verify", "--key", key, export}},
		} {
			own := *sender
			own.IDs, own.Bytes = work.NewNames(), c.bytes
			pool := &work.Pool{Sign: own.Sign}
			if err := pool.Grow(ctx, c.runs); err != nil {
				return err
			}
			result, err := drive.Closed{Callers: 1, Calls: c.runs}.Run(ctx, func(_ context.Context, _ int, i uint64) error {
				message, err := pool.Message(i)
				if err == nil {
					_, err = ledgerctl(message, c.args...)
				}
				return err
			})
			if err != nil {
				return err
			}
			t.Printer.Run("ledgerctl "+c.name, result, "records", records)
		}
		return nil
	})
}
