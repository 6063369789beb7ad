package provenance

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/internal/lineagetest"
)

func at(micros int64) *timestamppb.Timestamp { return timestamppb.New(time.UnixMicro(micros)) }

func (h *harness) list(req *ledgerv1.ListRecordsRequest) (positions []uint64) {
	for token := ""; ; {
		res, _, err := h.List(req, token)
		h.ok(err)
		for _, r := range res.Records {
			positions = append(positions, r.Position)
		}
		if token = res.NextPageToken; token == "" {
			return positions
		}
	}
}

func TestTimesResolveThoughStampsStepBack(t *testing.T) {
	h, rng := newHarness(t), rand.New(rand.NewPCG(1, 1))
	var stamps []int64
	for i := range 150 {
		h.stamp += rng.Int64N(9) - 3
		stamps = append(stamps, h.stamp)
		if h.append(authorized(i)); rng.IntN(2) == 0 {
			h.commit()
		}
		if i == 70 {
			h.commit()
			h.shut()
			h.open(false)
		}
	}
	h.commit()
	for when := slices.Min(stamps) - 1; when <= slices.Max(stamps)+1; when++ {
		var size uint64
		var between []uint64
		for position, stamp := range stamps {
			if stamp <= when {
				size = uint64(position) + 1
			}
			if when <= stamp && stamp <= when+4 {
				between = append(between, uint64(position))
			}
		}
		if got := h.provenancePage(&ledgerv1.GetProvenanceRequest{Subject: message(0), AsOfTime: at(when)}); got.LogSize != size || got.Known != (size > 0) {
			t.Fatalf("at %d: %v, want a log of %d", when, got, size)
		}
		if got := h.list(&ledgerv1.ListRecordsRequest{FromTime: at(when), ToTime: at(when + 4), PageSize: 2}); !slices.Equal(got, between) {
			t.Fatalf("from %d: %v, want %v", when, got, between)
		}
	}
}

func TestFiltersMatchWholeMembers(t *testing.T) {
	h := newHarness(t)
	quoted := authorized("pii", "vendor:\"x\"")
	quoted.Caller, quoted.Issuer, quoted.KeyThumbprint, quoted.Principal = "orders", "i", "k", "p"
	byAgent := derived("d")
	byAgent.Agent = "orders"
	h.write(authorized("a", "pii"), quoted, byAgent, flagged("orders", "pii"))
	for req, want := range map[*ledgerv1.ListRecordsRequest][]uint64{
		{}:                            {0, 1, 2, 3},
		{Recipient: "orders"}:         {0, 1, 2},
		{Caller: "orders"}:            {1},
		{Label: "pii"}:                {0, 3},
		{Label: `vendor:"x"`}:         {1},
		{Label: "pii", Kind: "admin"}: nil,
		{Issuer: "i", KeyThumbprint: "k", Principal: "p"}: {1},
		{Issuer: "k"}: nil,
		{FromPosition: new(uint64(1)), ToPosition: new(uint64(2))}: {1, 2},
		{FromPosition: new(uint64(9))}:                             nil,
		{ToPosition: new(uint64(never))}:                           {0, 1, 2, 3},
		{ToPosition: new(uint64(1)), Follow: true}:                 {0, 1},
	} {
		if got := h.list(req); !slices.Equal(got, want) {
			t.Errorf("%v: got %v, want %v", req, got, want)
		}
	}
}

func TestPagesStayOnTheLogThatTheFirstOneSaw(t *testing.T) {
	g := lineagetest.Generate(7, 12, 60)
	h := newHarness(t)
	h.write(g.Records...)
	req := &ledgerv1.GetLineageRequest{Subject: g.Subjects[2], Direction: "impact"}
	want := lineagetest.DescribeLineage(h.lineage(req)...)

	req.PageSize = 2
	pages := []*ledgerv1.GetLineageResponse{h.lineagePage(req)}
	for req.PageToken = pages[0].NextPageToken; req.PageToken != ""; req.PageToken = pages[len(pages)-1].NextPageToken {
		h.write(&ledgerv1.Record{Kind: "derived", Subject: g.Subjects[len(pages)%12], Parents: g.Subjects, Labels: []string{"v:new"}})
		if len(pages)%3 == 0 { // as if another node were asked
			h.shut()
			h.open(false)
		}
		h.lineagePage(req) // a reply that is lost
		pages = append(pages, h.lineagePage(req))
	}
	if got := lineagetest.DescribeLineage(pages...); got != want || len(pages) < 4 {
		t.Errorf("%d pages:\n%s\nwant:\n%s", len(pages), got, want)
	}
}

func TestDropsArePagedWithTheRecords(t *testing.T) {
	const n = dropsPerPage + 200
	h := newHarness(t)
	h.write(authorized("source", "pii"))
	h.write(count(n, func(int) *ledgerv1.Record { return derived("task", "source") })...)
	for _, pageSize := range []uint32{300, 5000} {
		var records, drops []uint64
		for _, page := range h.provenance(&ledgerv1.GetProvenanceRequest{Subject: message("task"), PageSize: pageSize}) {
			for _, r := range page.Records {
				records = append(records, r.Position)
			}
			for _, d := range page.DroppedLabels {
				drops = append(drops, d.Position)
			}
		}
		if len(records) != n || !slices.Equal(records, drops) {
			t.Errorf("pages of %d: %d records and %d drops, want %d of each", pageSize, len(records), len(drops), n)
		}
	}
}

func TestBadQuestionsAreNamed(t *testing.T) {
	h := newHarness(t)
	h.write(authorized("a"), authorized("a"))
	token := h.provenancePage(&ledgerv1.GetProvenanceRequest{Subject: message("a"), PageSize: 1}).NextPageToken
	one, two := new(uint64(1)), new(uint64(2))
	for i, req := range []any{
		&ledgerv1.GetProvenanceRequest{Subject: message("b"), PageToken: token},
		&ledgerv1.GetProvenanceRequest{Subject: message("a"), PageToken: "!"},
		&ledgerv1.GetProvenanceRequest{Subject: message("a"), AsOfPosition: one, AsOfTime: at(0)},
		&ledgerv1.GetProvenanceRequest{Subject: message("a"), AsOfTime: &timestamppb.Timestamp{Seconds: 1 << 60}},
		&ledgerv1.GetLineageRequest{Subject: message("a"), Direction: "up"},
		&ledgerv1.GetLineageRequest{Subject: message("a"), PageToken: token},
		&ledgerv1.ListRecordsRequest{Kind: "Authorized"},
		&ledgerv1.ListRecordsRequest{FromPosition: two, ToPosition: one},
		&ledgerv1.ListRecordsRequest{FromTime: at(2), ToTime: at(1)},
		&ledgerv1.GetProofRequest{Size: 2},
		&ledgerv1.GetProofRequest{Size: 3, Position: one},
		&ledgerv1.GetProofRequest{Size: 2, Position: two},
		&ledgerv1.GetProofRequest{Size: 1, OldSize: two},
	} {
		var err error
		switch req := req.(type) {
		case *ledgerv1.GetProvenanceRequest:
			_, err = h.PinProvenance(req)
		case *ledgerv1.GetLineageRequest:
			_, err = h.PinLineage(req)
		case *ledgerv1.ListRecordsRequest:
			_, _, err = h.List(req, "")
		case *ledgerv1.GetProofRequest:
			_, err = h.Proof(req)
		}
		if _, ok := errors.AsType[QueryError](err); !ok {
			t.Errorf("question %d, %v: got %v", i, req, err)
		}
	}
}

func BenchmarkLineage(b *testing.B) {
	const n = 100_000
	h := newHarnessOn(b, nil, b.TempDir())
	h.writeMany(n, func(i int) *ledgerv1.Record { return derived(i+1, i) })
	for direction, start := range map[string]int{"sources": n, "impact": 0} {
		b.Run(fmt.Sprint(direction, " of a chain"), func(b *testing.B) {
			for b.Loop() {
				nodes := 0
				for _, page := range h.lineage(&ledgerv1.GetLineageRequest{Subject: message(start), Direction: direction}) {
					nodes += len(page.Nodes)
				}
				if nodes != n+1 {
					b.Fatalf("%d nodes", nodes)
				}
			}
		})
	}
}
