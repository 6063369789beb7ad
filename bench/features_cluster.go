package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/bench/internal/system"
	"github.com/replay-ledger/ledgerd/bench/internal/work"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
	"github.com/replay-ledger/ledgerd/internal/rpc"
)

// topology sends the same messages to clusters of other shapes.
func (t tour) topology(ctx context.Context) error {
	ctx, stopProxies := context.WithCancel(ctx)
	defer stopProxies()
	distant := localcluster.Options{Nodes: 3, Prepare: func(n *localcluster.Node) error {
		proxy, err := system.Delay(ctx, n.Raft, t.RoundTrip.Duration)
		n.Args = append(n.Args, "--advertise-raft", proxy)
		return err
	}}
	sender, err := work.NewUsualSender()
	if err != nil {
		return err
	}
	pool := &work.Pool{Sign: sender.Sign}
	for _, shape := range []struct {
		name        string
		opts        localcluster.Options
		viaFollower bool
	}{
		{"3 nodes", nodes(3), false},
		{"3 nodes, through a follower", nodes(3), true},
		{"5 nodes", nodes(5), false},
		{fmt.Sprintf("3 nodes, %s apart", t.RoundTrip), distant, false},
	} {
		if err := t.withLedger(ctx, shape.opts, func(ledger *system.Ledger) error {
			node := ledger.First
			if shape.viaFollower {
				node = ledger.Follower()
			}
			c, err := client.New(client.Config{Addresses: []string{node.URL()}, Token: ledger.AdminToken})
			if err != nil {
				return err
			}
			defer c.Close()
			if err := t.rates(ctx, shape.name+": consume", nil, consumingLongLived(c)); err != nil {
				return err
			}
			return t.rates(ctx, shape.name+": authorize", pool, authorizing(sender, pool.Message, c))
		}, sender.Policy()); err != nil {
			return err
		}
	}
	return nil
}

// bulk times what goes through the whole log.
func (t tour) bulk(ctx context.Context) error {
	for _, records := range t.Records {
		if err := t.withSender(ctx, nodes(3), func(ledger *system.Ledger, sender *work.Sender) error {
			if _, err := fill(ctx, authorizing(sender, sender.SignBare, ledger.Admin), 0, uint64(records)); err != nil {
				return err
			}
			return t.inFolder(func(dir string) error { return t.wholeLog(ctx, ledger, records, dir) })
		}); err != nil {
			return err
		}
	}
	return nil
}

func (t tour) wholeLog(ctx context.Context, ledger *system.Ledger, records count, dir string) error {
	export := filepath.Join(dir, "export.jsonl")
	for _, step := range []struct {
		name string
		run  func() (bytes float64, err error)
	}{
		{"export", func() (float64, error) {
			stream, err := ledger.Admin.Ledger().Export(ctx, &ledgerv1.ExportRequest{})
			if err != nil {
				return 0, err
			}
			return save(stream, export)
		}},
		{"verify the export", func() (float64, error) { return verifyExport(ctx, ledger, export, records) }},
		{"backup", func() (float64, error) {
			stream, err := ledger.Admin.Admin().Backup(ctx, &ledgerv1.BackupRequest{})
			if err != nil {
				return 0, err
			}
			return save(stream, filepath.Join(dir, "backup"))
		}},
		{"a new node joins and votes", func() (float64, error) {
			node, err := ledger.Add(ctx)
			if err != nil {
				return 0, err
			}
			if err := poll(ctx, func(ctx context.Context) (bool, error) {
				usage, err := ledger.Usage(ctx, node)
				return usage.Records >= float64(records), err
			}); err != nil {
				return 0, err
			}
			return system.DiskBytes(node.Dir)
		}},
	} {
		start := time.Now()
		bytes, err := step.run()
		if err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
		seconds := time.Since(start).Seconds()
		t.Row(step.name, "records", records, "seconds", seconds, "recordsPerSec", float64(records)/seconds, "sizeMB", bytes/megabyte)
	}
	return nil
}

func save[Part interface{ GetData() []byte }](stream rpc.Stream[Part], path string) (bytes float64, err error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	err = rpc.Each(stream, func(part Part) error {
		n, err := file.Write(part.GetData())
		bytes += float64(n)
		return err
	})
	return bytes, err
}

func verifyExport(ctx context.Context, ledger *system.Ledger, path string, records count) (bytes float64, err error) {
	checkpoint, err := ledger.Admin.Ledger().GetCheckpoint(ctx, &ledgerv1.GetCheckpointRequest{})
	if err != nil {
		return 0, err
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	proved, err := audit.Verify(file, audit.Options{Key: checkpoint.VerifierKey})
	if err != nil {
		return 0, err
	}
	if proved.Count < uint64(records) {
		return 0, fmt.Errorf("the export holds only %d records", proved.Count)
	}
	read, err := file.Seek(0, io.SeekCurrent)
	return float64(read), err
}
