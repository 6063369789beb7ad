package server

import (
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/fsm"
)

func TestStatusWarnsOfALeapsDatesFromAWeekBeforeUntilTheyPass(t *testing.T) {
	start := time.Date(2030, 1, 10, 0, 0, 0, 0, time.UTC)
	admin := &fsm.Admin{Fence: fsm.Fence{Leaps: []fsm.Leap{{ExpiringAfter: start, ExpiringThrough: start.Add(time.Hour)}}}}
	for hours, want := range map[time.Duration]int{-8 * 24: 0, -6 * 24: 1, 0: 1, 2: 0} {
		if got := stateProblems(admin, fsm.Status{}, start.Add(hours*time.Hour)); len(got) != want {
			t.Errorf("at %d hours: %q", hours, got)
		}
	}
}
