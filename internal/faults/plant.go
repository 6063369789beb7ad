package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

// bug is an edit to one source file. It exists only in a build made with -overlay.
type bug struct{ name, file, old, new string }

// Each of these leaves a cluster that works while nothing goes wrong.
var plantedBugs = []bug{{
	name: "answering before commit",
	file: "ledger/submit.go",
	old:  "func (n *Node) replicate(",
	new: `var oneAtATime = make(chan struct{}, 1)

func (n *Node) replicate(batches []fsm.Batch) (Receipt, error) {
	oneAtATime <- struct{}{}
	defer func() { <-oneAtATime }()
	last, reading := n.raft.LastIndex(), n.reading.Load()
	if !reading.agreed || n.machine.Applied().Index != last {
		receipt, err := n.replicateAndWait(batches)
		if err == nil && receipt.Results == nil {
			err = errNotLeader
		}
		return receipt, err
	}
	entry := fsm.Entry(max(1, n.machine.Admin().Version), fsm.Stamp{Time: reading.now(), Agreed: true}, batches...)
	results, _ := n.machine.Apply(last+1, entry)
	if results == nil {
		return Receipt{}, errNotLeader
	}
	n.raft.Apply(entry, submitTimeout)
	for n.raft.LastIndex() == last && n.IsLeader() {
		time.Sleep(100 * time.Microsecond)
	}
	return Receipt{Results: results, Index: last + 1, Before: last}, nil
}

func (n *Node) replicateAndWait(`,
}, {
	name: "forgetting a key early",
	file: "fsm/spend.go",
	old:  "	return spend.ValidUntil.UnixMicro()",
	new:  "	return spend.ValidUntil.Add(-9 * time.Minute).UnixMicro()",
}, {
	name: "reading without the barrier",
	file: "internal/server/auth.go",
	old:  "	if err := s.node.Barrier(ctx); err != nil {\n		return session{}, err",
	new:  "	if err := ctx.Err(); err != nil {\n		return session{}, err",
}, {
	name: "applying an entry twice",
	file: "fsm/apply.go",
	old:  "if index <= m.state.progress.Applied {",
	new:  "if index+8 <= m.state.progress.Applied {",
}}

// CatchPlantedBugs runs the harness against a build with each bug, and fails unless it finds a violation.
func CatchPlantedBugs(ctx context.Context, o Options) error {
	root, logf := o.Dir, o.Logf
	o.Logf = func(string, ...any) {}
	for i, b := range plantedBugs {
		o.Dir = filepath.Join(root, fmt.Sprint("bug", i+1))
		overlay, err := b.writeOverlay(o.Dir)
		if err != nil {
			return err
		}
		if o.Binary, err = localcluster.Build(o.Dir, NodeProgram, "-overlay", overlay); err != nil {
			return err
		}
		report, err := Run(ctx, o)
		if !errors.Is(err, ErrViolation) || ctx.Err() != nil {
			return errors.Join(fmt.Errorf("%s was not caught in %s", b.name, report), err)
		}
		if strings.Contains(err.Error(), "\ngoroutine ") {
			return fmt.Errorf("the build with %s crashed, which shows nothing about the harness: %w", b.name, err)
		}
		logf("%s: caught after %.0f s, %d faults and %d calls\n%v\n", b.name, report.Duration.Seconds(), report.Faults, report.Calls, err)
	}
	return nil
}

func (b bug) writeOverlay(dir string) (overlay string, err error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	source := filepath.Join(filepath.Dir(string(module)), b.file)
	text, err := os.ReadFile(source)
	if err != nil {
		return "", err
	}
	if strings.Count(string(text), b.old) != 1 {
		return "", fmt.Errorf("%s no longer has %q exactly once; plant %q anew", b.file, b.old, b.name)
	}
	planted, overlay := filepath.Join(dir, "planted.go"), filepath.Join(dir, "overlay.json")
	description, err := json.Marshal(map[string]any{"Replace": map[string]string{source: planted}})
	return overlay, errors.Join(err, os.MkdirAll(dir, 0o700), os.WriteFile(overlay, description, 0o600),
		os.WriteFile(planted, []byte(strings.Replace(string(text), b.old, b.new, 1)), 0o600))
}
