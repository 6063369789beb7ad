package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/lineagetest"
	"github.com/replay-ledger/ledgerd/taint"
)

// write makes the call that leads to a record like r.
func (c *cluster) write(through *client.Client, r *ledgerv1.Record) (err error) {
	switch r.Kind {
	case audit.KindAuthorized:
		_, err = through.Authorize(c.t.Context(), c.sign(r.Subject.MessageId, envelope.Claims{Caller: r.Caller}, r.Labels...))
	case audit.KindRefused:
		req := c.sign(r.Subject.MessageId, envelope.Claims{Caller: r.Caller}, r.Labels...)
		req.Purpose = "another"
		c.expect(through, req, "wrong_purpose")
	case audit.KindDerived:
		_, err = through.Record(c.t.Context(), &ledgerv1.RecordRequest{
			Agent: r.Agent, Subject: r.Subject, Parents: r.Parents, Labels: r.Labels, Declassify: r.Declassify, Reason: "test",
		})
	case audit.KindFlagged:
		_, err = through.Flag(c.t.Context(), &ledgerv1.FlagRequest{Agent: r.Agent, Subject: r.Subject, Labels: r.Labels, Reason: "test"})
	}
	return err
}

func TestEveryNodeAnswersAsTheNaiveEvaluatorDoesAcrossRestarts(t *testing.T) {
	c := startCluster(t, 3)
	nodes := []*client.Client{c.through(c.Nodes[0]), c.through(c.Nodes[1]), c.through(c.Nodes[2])}
	var graphs []lineagetest.Graph
	count := uint64(12)
	if testing.Short() {
		count = 2
	}
	for seed := range count {
		graphs = append(graphs, lineagetest.Generate(seed, 10, 40))
	}
	for half := range 2 {
		each(t, len(graphs), func(g int) {
			records := graphs[g].Records
			for i, r := range records[half*len(records)/2 : (half+1)*len(records)/2] {
				if err := c.write(nodes[i%len(nodes)], r); err != nil {
					t.Errorf("seed %d: writing %v: %v", g, r, err)
				}
			}
		})
		c.killAllAndRestart()
	}

	var model lineagetest.Model
	var last uint64
	for r, err := range c.admin.Records(t.Context(), &ledgerv1.ListRecordsRequest{}) {
		ok(t, err)
		model.Add(r)
		last = r.Position
	}
	for _, asOf := range []uint64{last, last * 2 / 3, last / 3} {
		then := model.AsOf(asOf)
		var subjects []*ledgerv1.Subject
		var want []string
		for _, g := range graphs {
			for _, s := range g.Subjects {
				subjects = append(subjects, s)
				want = append(want, lineagetest.DescribeProvenance(then.Provenance(s))+lineagetest.DescribeLineage(then.Lineage(s, "impact", 0)))
			}
		}
		each(t, len(subjects)*len(nodes), func(i int) {
			s, node := i/len(nodes), i%len(nodes)
			provenance, err1 := nodes[node].Provenance(t.Context(), &ledgerv1.GetProvenanceRequest{Subject: subjects[s], AsOfPosition: &asOf})
			lineage, err2 := nodes[node].Lineage(t.Context(), &ledgerv1.GetLineageRequest{Subject: subjects[s], Direction: "impact", AsOfPosition: &asOf})
			if err1 != nil || err2 != nil {
				t.Errorf("%v, %v", err1, err2)
			} else if got := lineagetest.DescribeProvenance(provenance) + lineagetest.DescribeLineage(lineage); got != want[s] {
				t.Errorf("node %d, %v as of %d:\n%s\nwant\n%s", node, subjects[s], asOf, got, want[s])
			}
		})
	}
}

func TestALabelThatAHopStripsStillReachesTheLastReceiver(t *testing.T) {
	c := startCluster(t, 3)
	hop := func(n int) string { return fmt.Sprint("hop-", n) }
	for n := 1; n <= 5; n++ {
		req := &ledgerv1.RecordRequest{Agent: fmt.Sprint("agent-", n), Subject: subject(hop(n))}
		if n > 1 {
			req.Parents = []*ledgerv1.Subject{subject(hop(n - 1))}
		}
		if n < 3 {
			req.Labels = []string{taint.UntrustedExternal}
		}
		must(c.through(c.Nodes[n%3]).Record(t.Context(), req))
	}

	answer := must(c.through(c.Nodes[1]).Authorize(t.Context(), c.sign(hop(5), envelope.Claims{})))
	if !slices.Equal(answer.Labels, []string{taint.UntrustedExternal}) || answer.Incomplete || answer.Ambiguous {
		t.Errorf("the last receiver is told %v", answer)
	}
	dropped := must(c.admin.Provenance(t.Context(), &ledgerv1.GetProvenanceRequest{Subject: subject(hop(5))})).DroppedLabels
	if len(dropped) != 1 || dropped[0].Agent != "agent-3" || dropped[0].Label != taint.UntrustedExternal {
		t.Errorf("the auditor is shown %v", dropped)
	}

	must(c.admin.Flag(t.Context(), &ledgerv1.FlagRequest{Subject: subject(hop(1)), Labels: []string{taint.PII}, Reason: "found later"}))
	var affected []string
	for _, n := range must(c.admin.Lineage(t.Context(), &ledgerv1.GetLineageRequest{Subject: subject(hop(1)), Direction: "impact"})).Nodes {
		if slices.Contains(n.Labels, taint.PII) {
			affected = append(affected, n.Subject.MessageId)
		}
	}
	if got := strings.Join(affected, " "); got != "hop-1 hop-2 hop-3 hop-4 hop-5" {
		t.Errorf("the flag reached %s", got)
	}
}

func TestFoldersArePrivateAndHoldNoContentOrTokens(t *testing.T) {
	c := startCluster(t, 3)
	token := must(c.admin.Admin().CreateToken(t.Context(), &ledgerv1.CreateTokenRequest{Name: "t", Roles: []string{"auditor"}})).Token
	through, signed := c.through(c.Nodes[1]), c.sign("a-message-id", envelope.Claims{})
	altered := signed
	altered.Message = bytes.Replace(signed.Message, []byte(secret), []byte(secret+"!"), 1)
	c.expect(through, altered, "payload_mismatch")
	c.expect(through, signed, "ok")
	c.expect(through, signed, "replayed")
	c.converged(3)
	c.Close()

	for _, n := range c.Nodes {
		all := []byte(n.Log())
		ok(t, filepath.WalkDir(n.Dir, func(path string, entry fs.DirEntry, err error) error {
			if mode := must(entry.Info()).Mode(); mode.Perm()&0o077 != 0 {
				t.Errorf("%s has the mode %s", path, mode)
			}
			if !entry.IsDir() {
				all = append(all, must(os.ReadFile(path))...)
			}
			return err
		}))
		if !bytes.Contains(all, []byte("a-message-id")) {
			t.Errorf("the search of %s does not even find the messageId", n.Dir)
		}
		if bytes.Contains(all, []byte(secret)) || bytes.Contains(all, []byte(token)) {
			t.Errorf("%s holds a message's content or a token", n.Dir)
		}
	}
}
