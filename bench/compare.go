package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/replay-ledger/ledgerd/bench/internal/drive"
	"github.com/replay-ledger/ledgerd/bench/internal/report"
	"github.com/replay-ledger/ledgerd/bench/internal/system"
	"github.com/replay-ledger/ledgerd/bench/internal/work"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

type compareCommand struct {
	Quick     bool     `help:"Make the runs short: under five minutes in all."`
	Systems   []string `default:"ledgerd,etcd,nats,postgres,valkey" enum:"ledgerd,etcd,nats,postgres,valkey" help:"Any of ${enum}."`
	Workloads []string `default:"consume,consume-json,authorize" enum:"consume,consume-json,authorize" help:"Any of ${enum}."`
	Verifiers []string `default:"plain,ours" enum:"plain,ours" help:"How a peer's callers verify: any of ${enum}."`
	Callers   []count  `help:"Concurrent callers. The default is 1,64,512, and 64 for consume-json."`
	Clients   []count  `help:"Clients that the callers are dealt out to. The default is 1, and also 64 for consume with 512 callers."`
	Duration  span     `help:"The timed part of each run, after a third as long of warm-up. The default is 3s, or 750ms with --quick."`
	Rounds    count    `default:"3" help:"Each round starts every system afresh. Figures are medians of the rounds."`

	PostgresConnections count  `default:"64" help:"Connections to PostgreSQL, over all clients."`
	Profiles            string `type:"path" placeholder:"DIR" help:"Save CPU profiles of ledgerd's leader, a follower and the generator. It slows ledgerd's runs."`
}

// comparison is one run of the command.
type comparison struct {
	*compareCommand
	*lab
	sender    *work.Sender
	pool      *work.Pool
	verifiers map[string]work.Verifier
	keys      work.Names

	rounds  map[report.Cell][]report.Measured
	medians []report.Measured
	refused uint64
}

func (cmd *compareCommand) Run(ctx context.Context, l *lab) error {
	if cmd.Quick {
		cmd.Duration = cmp.Or(cmd.Duration, span{750 * time.Millisecond})
	}
	cmd.Duration = cmp.Or(cmd.Duration, span{3 * time.Second})
	c, err := newComparison(cmd, l)
	if err != nil {
		return err
	}
	starts := map[string]system.Start{}
	var names []string
	for _, name := range c.Systems {
		if len(c.cells(name)) == 0 || starts[name] != nil {
			continue
		}
		start, err := c.prepare(ctx, name)
		if _, missing := errors.AsType[*system.MissingError](err); missing {
			c.Notef("%s skipped: %v", name, err)
			continue
		} else if err != nil {
			return err
		}
		names, starts[name] = append(names, name), start
	}
	if len(names) == 0 {
		return errors.New("nothing to run: no chosen system is installed and has the chosen work, with at least one caller for each client")
	}
	for round := range int(c.Rounds) {
		for _, name := range names {
			if err := c.inFolder(func(dir string) error { return c.round(ctx, round+1, name, starts[name], dir) }); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	c.summarize()
	return nil
}

func newComparison(cmd *compareCommand, l *lab) (*comparison, error) {
	sender, err := work.NewUsualSender()
	if err != nil {
		return nil, err
	}
	ours, err := sender.Ours()
	return &comparison{
		compareCommand: cmd, lab: l, sender: sender, pool: &work.Pool{Sign: sender.Sign}, keys: work.NewNames(),
		verifiers: map[string]work.Verifier{report.Plain: sender.Plain(), report.Ours: ours},
		rounds:    map[report.Cell][]report.Measured{},
	}, err
}

func (c *comparison) prepare(ctx context.Context, name string) (system.Start, error) {
	switch name {
	case "postgres":
		return system.Postgres(int(c.PostgresConnections))
	case "valkey":
		return system.Valkey()
	case report.Etcd:
		c.Notef("building etcd, which takes minutes the first time")
		return system.Etcd(ctx)
	case "nats":
		c.Notef("building nats-server")
		return system.NATS(ctx)
	}
	binary, err := c.binary(ctx)
	return func(ctx context.Context, dir string) (system.System, error) {
		return system.StartLedger(ctx, localcluster.Options{Binary: binary, Dir: dir, Nodes: 3}, c.sender.Policy())
	}, err
}

// cells lists the work for one system.
func (cmd *compareCommand) cells(name string) (cells []report.Cell) {
	for _, workload := range cmd.Workloads {
		verifiers, callerCounts := []string{""}, []count{1, 64, 512}
		switch {
		case workload == report.ConsumeJSON && name != report.Ledgerd && name != report.Etcd:
			continue
		case workload == report.ConsumeJSON:
			callerCounts = []count{64}
		case workload == report.Authorize && name == report.Ledgerd:
			verifiers = []string{report.Ours}
		case workload == report.Authorize:
			verifiers = cmd.Verifiers
		}
		for _, callers := range orDefault(cmd.Callers, callerCounts) {
			clientCounts := []count{1}
			if workload == report.Consume && callers == 512 {
				clientCounts = []count{1, 64}
			}
			for _, clients := range orDefault(cmd.Clients, clientCounts) {
				for _, verifier := range verifiers {
					cell := report.Cell{System: name, Workload: workload, Verifier: verifier, Callers: int(callers), Clients: int(clients)}
					if clients <= callers && !slices.Contains(cells, cell) {
						cells = append(cells, cell)
					}
				}
			}
		}
	}
	return cells
}

func orDefault[T any](given, usual []T) []T {
	if len(given) == 0 {
		return usual
	}
	return given
}

// round runs all of one system's work on a new cluster. Nothing else runs meanwhile, so no system
// pays for another's background work, and every system gets the very same keys and messages.
func (c *comparison) round(ctx context.Context, round int, name string, start system.Start, dir string) error {
	running, err := start(ctx, dir)
	if err != nil {
		return err
	}
	defer running.Close()
	keys, messages := new(series), &series{pool: c.pool}
	for _, cell := range c.cells(name) {
		s := keys
		if cell.Workload == report.Authorize {
			s = messages
		}
		result, err := c.measure(ctx, running, cell, s)
		if err != nil {
			return fmt.Errorf("%s: %w", cell.Work(), err)
		}
		m := report.Measured{Cell: cell, OpsPerSec: result.Rate(), P50Ms: report.Ms(result.Latency.Quantile(0.5)), P99Ms: report.Ms(result.Latency.Quantile(0.99))}
		c.Notef("round %d/%d  %-17s %-38s %8.0f/s  p50 %7.2f ms  p99 %7.2f ms", round, c.Rounds, cell.Who(), cell.Work(), m.OpsPerSec, m.P50Ms, m.P99Ms)
		if c.rounds[cell] = append(c.rounds[cell], m); round < int(c.Rounds) {
			continue
		}
		median := report.Medians(c.rounds[cell])
		if c.medians = append(c.medians, median); c.JSON {
			if err := json.NewEncoder(c.Out).Encode(median); err != nil {
				return err
			}
		}
	}
	c.refused += keys.refused + messages.refused
	return nil
}

func (c *comparison) measure(ctx context.Context, running system.System, cell report.Cell, s *series) (drive.Result, error) {
	spend, disconnect, err := c.connect(ctx, running, cell)
	if err != nil {
		return drive.Result{}, err
	}
	defer disconnect()
	if ledger, ok := running.(*system.Ledger); ok && c.Profiles != "" {
		s.profile(ctx, ledger, filepath.Join(c.Profiles, fmt.Sprintf("%s-%d-%d", cell.Workload, cell.Callers, cell.Clients)))
	}
	return s.measure(ctx, c.Duration.loop(count(cell.Callers)), spend)
}

// connect opens a cell's clients, and returns the call that its callers make.
func (c *comparison) connect(ctx context.Context, running system.System, cell report.Cell) (drive.Spend, func(), error) {
	if ledger, ok := running.(*system.Ledger); ok && cell.Workload == report.Authorize {
		clients, disconnect, err := dialAll(cell.Clients, ledger.Dial)
		return authorizing(c.sender, c.pool.Message, clients...), disconnect, err
	}
	var stores []system.Store
	disconnect := func() {
		for _, store := range stores {
			store.Close()
		}
	}
	for range cell.Clients {
		if cell.Workload == report.ConsumeJSON {
			stores = append(stores, running.(system.JSONSystem).ConnectJSON())
			continue
		}
		store, err := running.Connect(ctx, cell.Clients)
		if err != nil {
			disconnect()
			return nil, nil, err
		}
		stores = append(stores, store)
	}
	verify := c.verifiers[cell.Verifier]
	return func(ctx context.Context, caller int, i uint64) (bool, error) {
		store := stores[caller%len(stores)]
		if verify == nil {
			return store.PutOnce(ctx, c.keys.Key(i), nil)
		}
		message, err := c.pool.Message(i)
		if err != nil {
			return false, err
		}
		key, evidence, err := verify(c.sender.Request(message))
		if err != nil {
			return false, err
		}
		return store.PutOnce(ctx, key, evidence)
	}, disconnect, nil
}

func (c *comparison) summarize() {
	out := c.Out
	if c.JSON {
		out = c.Notes
	}
	report.Table(out, c.medians)
	report.Targets(out, c.medians)
	fmt.Fprintf(out, "\nNo key won twice: all %d duplicates that were raced or sent again lost.\n", c.refused)
	if slices.ContainsFunc(c.medians, func(m report.Measured) bool { return m.System == "valkey" }) {
		fmt.Fprintln(out, "Valkey is one node with no replica, so it counts toward no target.")
	}
}
