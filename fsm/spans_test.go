package fsm

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func (s *spans) covers(stamp int64) bool {
	return slices.ContainsFunc(s.all(), func(s span) bool { return s.From <= stamp && stamp <= s.To })
}

func TestSpansCoverEveryStamp(t *testing.T) {
	var s spans
	var added []int64
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		stamp := random.Int64N(1 << random.IntN(50))
		s.add(stamp)
		if added = append(added, stamp); slices.ContainsFunc(added, func(stamp int64) bool { return !s.covers(stamp) }) {
			t.Fatalf("%v miss one of %v", s.all(), added)
		}
	}
}

func TestALeapStaysAGapUnderBusyOrSparseTraffic(t *testing.T) {
	for _, every := range []time.Duration{time.Second, 10 * time.Minute} {
		var s spans
		now := noon
		spendFor := func(period, thenSkip time.Duration) {
			for end := now.Add(period); now.Before(end); now = now.Add(every) {
				s.add(now.UnixMicro())
			}
			now = now.Add(thenSkip)
		}
		for range 30 {
			spendFor(time.Hour, 7*24*time.Hour)
		}
		spendFor(time.Hour, 0)
		leapt := now
		now = now.Add(3 * time.Hour)
		spendFor(10*time.Hour, 0)
		if s.covers(leapt.Add(time.Hour).UnixMicro()) {
			t.Errorf("with a win every %s, the leap was closed: %v", every, s.all())
		}
	}
}
