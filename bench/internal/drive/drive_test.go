package drive

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestQuantilesAreWithinOnePercentAndNeverLow(t *testing.T) {
	random, h := rand.New(rand.NewPCG(1, 2)), new(Histogram)
	exact := make([]time.Duration, 10_000)
	for i := range exact {
		exact[i] = time.Duration(random.Int64() >> random.IntN(63))
		h.Add(exact[i])
	}
	slices.Sort(exact)
	for _, rank := range []int{1, 625, 1250, 2500, 5000, 7500, 9375, 10_000} {
		got, want := h.Quantile(float64(rank)/10_000), exact[rank-1]
		if got < want || got-want > want/100 {
			t.Errorf("rank %d is %d, want %d", rank, got, want)
		}
	}
}

func TestClosedLoopGivesOutEachNumberOnce(t *testing.T) {
	var seen [1000]atomic.Int32
	result, err := Closed{Callers: 16, Calls: 1000}.Run(t.Context(), func(_ context.Context, _ int, i uint64) error {
		seen[i].Add(1)
		return nil
	})
	if err != nil || result.Calls != 1000 || result.Issued != 1000 {
		t.Fatalf("got %+v, %v", result, err)
	}
	for i := range seen {
		if n := seen[i].Load(); n != 1 {
			t.Errorf("call %d was made %d times", i, n)
		}
	}
}

func TestAnErrorFailsTheRun(t *testing.T) {
	broken := errors.New("broken")
	op := func(_ context.Context, _ int, i uint64) error {
		if i == 50 {
			return broken
		}
		return nil
	}
	if _, err := (Closed{Callers: 4, Duration: time.Hour}).Run(t.Context(), op); !errors.Is(err, broken) {
		t.Errorf("the closed loop returned %v", err)
	}
	if _, err := (Open{Rate: 1e5, Callers: 4, Duration: time.Hour}).Run(t.Context(), op); !errors.Is(err, broken) {
		t.Errorf("the open loop returned %v", err)
	}
}

func TestOpenLoopChargesAStallToTheCallsThatItHeldUp(t *testing.T) {
	// All 100 calls fall due during the first, so each waits at least 100 ms.
	result, err := Open{Rate: 1000, Callers: 1, Duration: 100 * time.Millisecond}.Run(t.Context(), func(_ context.Context, _ int, i uint64) error {
		if i == 0 {
			time.Sleep(200 * time.Millisecond)
		}
		return nil
	})
	if least := result.Latency.Quantile(0); err != nil || result.Calls != 100 || least < 100*time.Millisecond {
		t.Errorf("%d calls waited at least %s, with error %v", result.Calls, least, err)
	}
}

func TestCheckOnce(t *testing.T) {
	const spent = 640
	for name, c := range map[string]struct {
		// wins says how often a key may still win.
		wins    func(i uint64) int
		problem string
	}{
		"a sound store":          {func(i uint64) int { return oneIf(i >= spent) }, ""},
		"a key is forgotten":     {func(i uint64) int { return oneIf(i >= spent || i == 10) }, "key 10 won twice"},
		"a race has two winners": {func(i uint64) int { return oneIf(i >= spent) + oneIf(i == 650) }, "key 650 won 2 times"},
		"a race has no winner":   {func(i uint64) int { return oneIf(i > spent) }, "key 640 won 0 times"},
	} {
		var mu sync.Mutex
		tries := map[uint64]int{}
		refused, err := Spend(func(_ context.Context, _ int, i uint64) (bool, error) {
			mu.Lock()
			defer mu.Unlock()
			tries[i]++
			return tries[i] <= c.wins(i), nil
		}).CheckOnce(t.Context(), 0, spent)
		if c.problem == "" && (err != nil || refused != RacedKeys*Racers) || c.problem != "" && (err == nil || !strings.Contains(err.Error(), c.problem)) {
			t.Errorf("%s: %d refused, with error %v", name, refused, err)
		}
	}
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}
