package e2e

import (
	"fmt"
	"strconv"
	"sync"
	"testing"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
)

func TestEnvelopesRacedToEveryNodeWinOnceAndSurviveTheirDeath(t *testing.T) {
	envelopes := 10_000
	if len(buildFlags) > 0 {
		envelopes = 1_000
	}
	c := startCluster(t, 3)
	nodes := []*client.Client{c.through(c.Nodes[0]), c.through(c.Nodes[1]), c.through(c.Nodes[2])}
	signed, won := make([]client.Request, envelopes), make([]uint64, envelopes)

	each(t, envelopes, func(i int) {
		signed[i] = c.sign(strconv.Itoa(i), envelope.Claims{})
		var race sync.WaitGroup
		verdicts := make(chan string, len(nodes))
		for _, node := range nodes {
			race.Go(func() {
				answer, err := node.Authorize(t.Context(), signed[i])
				if verdicts <- verdict(err); err == nil {
					won[i] = answer.GetPosition()
				}
			})
		}
		race.Wait()
		counts := map[string]int{}
		for range nodes {
			counts[<-verdicts]++
		}
		if counts["ok"] != 1 || counts["replayed"] != 2 {
			t.Errorf("envelope %d: %v", i, counts)
		}
	})

	c.killAllAndRestart()
	each(t, envelopes, func(i int) {
		node := nodes[i%len(nodes)]
		c.expect(node, signed[i], "replayed")
		answer, err := node.Provenance(t.Context(), &ledgerv1.GetProvenanceRequest{Subject: subject(strconv.Itoa(i))})
		var authorized []uint64
		for _, r := range answer.GetRecords() {
			if r.Kind == "authorized" {
				authorized = append(authorized, r.Position)
			}
		}
		if len(authorized) != 1 || authorized[0] != won[i] {
			t.Errorf("envelope %d won at %d, and has records at %v: %v", i, won[i], authorized, err)
		}
	})
	c.converged(3)
}

func TestANodeThatJoinsOrReturnsAfterTheLogWasCutCatchesUpFromASnapshot(t *testing.T) {
	c := startCluster(t, 3)
	// A leader keeps its log for a while after sending a snapshot, unless it has restarted since.
	for _, n := range c.Nodes {
		n.Args = append(n.Args, "--retain-log-mib=1")
	}
	c.killAllAndRestart()
	away := c.Nodes[2]
	awayAt := c.converged(3)[2].AppliedIndex
	away.Kill()

	var signed []client.Request
	eventually(t, func() error {
		for range 100 {
			signed = append(signed, c.sign(strconv.Itoa(len(signed)), envelope.Claims{}, "pii"))
		}
		each(t, 100, func(i int) { c.expect(c.admin, signed[len(signed)-1-i], "ok") })
		for _, n := range must(c.admin.Admin().GetStatus(t.Context(), &ledgerv1.GetStatusRequest{})).Nodes[:2] {
			if n.FirstLogIndex < awayAt+10 {
				return fmt.Errorf("the log of %s still starts at %d", n.Id, n.FirstLogIndex)
			}
		}
		return nil
	})

	ok(t, away.Start())
	joined, err := c.Add(t.Context())
	ok(t, err)
	ok(t, away.WaitReady(t.Context()))
	for _, n := range c.converged(4) {
		if n.FirstLogIndex != 0 && n.FirstLogIndex < awayAt+10 {
			t.Errorf("node %s has entry %d, which only a snapshot could have replaced", n.Id, n.FirstLogIndex)
		}
	}

	// With the founder gone, the two that caught up must be part of every majority.
	c.Nodes[0].Kill()
	through := c.through(joined, away)
	each(t, len(signed), func(i int) { c.expect(through, signed[i], "replayed") })
	c.expect(through, c.sign("new", envelope.Claims{}), "ok")
}
