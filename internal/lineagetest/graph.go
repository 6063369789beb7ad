package lineagetest

import (
	"fmt"
	"math/rand/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
)

// Agents and Callers are the names that generated records use.
var (
	Agents  = []string{"https://a.example", "https://b.example"}
	Callers = []string{"agent://one", "agent://two"}
)

var labels = []string{"pii", "secret", "untrusted-external", "vendor:a", "vendor:b", "vendor:c"}

// Graph is a random history over a few subjects.
type Graph struct {
	// Subjects have ids that hold the seed, so that several graphs can share a ledger.
	Subjects []*ledgerv1.Subject
	// Records have no positions yet.
	Records []*ledgerv1.Record
}

// Generate returns the graph of a seed. Parents are drawn from all subjects, so it has late and
// missing parents, cycles and repeated edges, besides colliding ids, flags, refusals and
// declassification. The seed also decides how dense it is.
func Generate(seed uint64, subjects, records int) Graph {
	rng := rand.New(rand.NewPCG(seed, 0))
	var g Graph
	for i := range subjects {
		// A task shares its id with a message, and an artifact with both.
		id := fmt.Sprintf("g%d-%d", seed, i/4*4)
		g.Subjects = append(g.Subjects, []*ledgerv1.Subject{
			{MessageId: id}, {MessageId: id + "'"}, {TaskId: id}, {TaskId: id, ArtifactId: id},
		}[i%4])
	}
	mostParents, labelOdds := 1+rng.IntN(3), 4+rng.IntN(20)
	for range records {
		r := &ledgerv1.Record{Subject: pick(rng, g.Subjects), Labels: some(rng, labelOdds)}
		switch roll := rng.IntN(10); {
		case roll == 0:
			r.Kind, r.Agent, r.Reason, r.Labels = audit.KindFlagged, pick(rng, Agents), "found later", []string{pick(rng, labels)}
		case roll <= 4 && r.Subject.MessageId != "":
			r.Kind, r.Recipient, r.Caller, r.Digest = audit.KindAuthorized, pick(rng, Agents), pick(rng, Callers), fmt.Sprint("sha256:", rng.IntN(5)/4)
			if roll == 1 {
				r.Kind, r.Reason = audit.KindRefused, "expired"
			}
		default:
			r.Kind, r.Agent = audit.KindDerived, pick(rng, Agents)
			for range rng.IntN(mostParents + 1) {
				r.Parents = append(r.Parents, pick(rng, g.Subjects))
			}
			if declassify := some(rng, 2); len(r.Parents) > 0 && len(declassify) > 0 && rng.IntN(3) == 0 {
				r.Declassify, r.Reason = declassify, "reviewed"
			}
		}
		g.Records = append(g.Records, r)
	}
	return g
}

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

// some returns each label with a chance of one in odds.
func some(rng *rand.Rand, odds int) (chosen []string) {
	for _, label := range labels {
		if rng.IntN(odds) == 0 {
			chosen = append(chosen, label)
		}
	}
	return chosen
}
