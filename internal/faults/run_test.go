package faults

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestRandomFaultsBreakNoPromise(t *testing.T) {
	parallel(t)
	for _, nodes := range []int{3, 5} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			parallel(t)
			seed := rand.Uint64()
			t.Logf("again: go run ./internal/faults/faultrun run --nodes %d --seed %d", nodes, seed)
			report, err := Run(t.Context(), Options{
				Binary: nodeBinary, Dir: t.TempDir(), Nodes: nodes, Seed: seed,
				Faults: 10, Calls: 2000, EpisodesPerSecond: 60, Logf: t.Logf,
			})
			t.Log(report)
			must(t, err)
			if report.Records == 0 || report.CallsByOutcome["read"] == 0 || report.CallsByOutcome["replayed"] == 0 {
				t.Error("the run checked nothing")
			}
		})
	}
}
