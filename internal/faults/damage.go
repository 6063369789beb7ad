package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/envelope"
)

// harm is one way to damage a file.
type harm string

const (
	flip     harm = "flip"
	truncate harm = "truncate"
	remove   harm = "remove"
)

// injury is a harm to one of the files in a node's folder that match a pattern.
type injury struct {
	harm    harm
	pattern string
}

const voteFile = "vote.db"

var damageTargets = []string{
	"log/*.log", "log/*.log", "log/*.sst", "log/MANIFEST-*", "log/*", voteFile, "*.*",
	"state/*.sst", "state/*.sst", "state/MANIFEST-*", "state/*",
}

// Damage harms o.Faults random files, one at a time, in a cluster of three under load.
func Damage(ctx context.Context, o Options) (Report, error) {
	random := rand.New(rand.NewPCG(o.Seed, 0))
	injuries := make([]injury, o.Faults)
	for i := range injuries {
		injuries[i] = injury{[]harm{flip, flip, flip, flip, truncate, truncate, remove}[random.IntN(7)], damageTargets[random.IntN(len(damageTargets))]}
	}
	return injure(ctx, o, injuries)
}

func injure(ctx context.Context, o Options, injuries []injury) (Report, error) {
	c, err := startCluster(ctx, o.Binary, o.Dir, 3, func() int64 { return 256 << 10 })
	if err != nil {
		return Report{}, err
	}
	defer c.close()
	random, report := rand.New(rand.NewPCG(o.Seed, 1)), Report{FaultsByKind: map[string]int{}}
	err = c.underLoad(ctx, o, &report, func(ctx context.Context, _ *load) error {
		for _, i := range injuries {
			what, outcome, err := c.damageTrial(ctx, i, random)
			if err != nil {
				return fmt.Errorf("%s: %w", what, err)
			}
			report.Faults++
			report.FaultsByKind[string(i.harm)+": "+outcome.String()]++
			o.Logf("%d. %s: %s %.160s", report.Faults, what, outcome, outcome.message)
		}
		return nil
	})
	return report, err
}

type damageOutcome struct {
	// message is what the node said as it stopped. It is empty if the node served on.
	message string
}

func (o damageOutcome) String() string {
	if o.message == "" {
		return "served on"
	}
	return "stopped"
}

// damageTrial leaves the damaged node as the only one up that has the latest entries. If it has lost
// them and yet runs, it and the node that is behind make a majority that accepts a replay.
func (c *cluster) damageTrial(ctx context.Context, i injury, random *rand.Rand) (what string, outcome damageOutcome, err error) {
	members, order := c.members(), random.Perm(3)
	victim, behind, sound := members[order[0]], members[order[1]], members[order[2]]
	// A restart moves the state from Pebble's log into tables, so that there are both.
	behind.Kill()
	victim.Kill()
	if err := victim.Start(); err != nil {
		return "", outcome, err
	}
	witness, attempt := c.newMessage(time.Hour), newAttempt()
	var won verdict
	err = await(ctx, func() (err error) {
		won, err = victim.spend(ctx, witness, attempt)
		return err
	})
	victim.Kill()
	sound.Kill()
	if err != nil || !won.won() {
		return "", outcome, violation("two nodes of three answered a new envelope with %v, %v", won, err)
	}
	if what, err = i.inflict(victim.Dir, random); err != nil {
		return what, outcome, err
	}
	checkErr := exec.CommandContext(ctx, victim.Binary, "check", "--data", victim.Dir).Run()
	if err := errors.Join(victim.Start(), behind.Start()); err != nil {
		return what, outcome, err
	}
	if err := victim.remembers(ctx, witness, won); err != nil {
		return what, outcome, err
	}
	if checkErr != nil {
		if outcome.message, err = victim.explainedExit(ctx); err != nil {
			return what, outcome, err
		}
		if err := errors.Join(sound.Start(), c.replace(ctx, victim)); err != nil {
			return what, outcome, err
		}
	}
	return what, outcome, c.heal(ctx)
}

// remembers waits until the node shows that it knows of a win, or stops.
func (n *node) remembers(ctx context.Context, t ticket, won verdict) error {
	var wrong error
	err := await(ctx, func() error {
		if !n.Running() {
			return nil
		}
		again, err := n.spend(ctx, t, newAttempt())
		if err != nil {
			return err
		}
		if again != (verdict{envelope.Replayed, won.position}) {
			wrong = violation("%s answered %+v to a replay of record %d", n, again, won.position)
			return nil
		}
		read, err := n.ledger.GetProvenance(ctx, &ledgerv1.GetProvenanceRequest{Subject: t.subject()})
		if err == nil && (len(read.Records) == 0 || read.Records[0].Position != won.position) {
			wrong = violation("%s does not list record %d: %v", n, won.position, read)
		}
		return err
	})
	return errors.Join(wrong, err)
}

func (i injury) inflict(dir string, random *rand.Rand) (what string, err error) {
	matches, _ := filepath.Glob(filepath.Join(dir, i.pattern)) // the patterns are well formed
	random.Shuffle(len(matches), func(a, b int) { matches[a], matches[b] = matches[b], matches[a] })
	for _, path := range matches {
		name, _ := filepath.Rel(dir, path)
		if i.harm == remove {
			return "remove " + name, os.Remove(path)
		}
		data, err := os.ReadFile(path)
		// Zeros at the end are room to grow.
		used := len(bytes.TrimRight(data, "\x00"))
		if err != nil || used == 0 {
			continue
		}
		at := random.IntN(used)
		what = fmt.Sprintf("%s %s at byte %d of %d", i.harm, name, at, used)
		if i.harm == truncate {
			return what, os.Truncate(path, int64(at))
		}
		data[at] ^= 1 << random.IntN(8)
		return what, os.WriteFile(path, data, 0o600)
	}
	if i.pattern != voteFile {
		return injury{i.harm, voteFile}.inflict(dir, random)
	}
	return "", fmt.Errorf("%s has no %s", dir, voteFile)
}
