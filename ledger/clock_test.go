package ledger

import (
	"fmt"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/fsm"
)

func TestLedgerTimeIsTheMedianOfAnAgreeingMajority(t *testing.T) {
	const day, none = 86400, -1
	base := time.Unix(1_800_000_000, 0)
	for name, c := range map[string]struct {
		voters  int
		seconds []int
		want    int
	}{
		"alone":                            {1, []int{5}, 5},
		"all close":                        {3, []int{9, 0, 4}, 4},
		"one a day ahead":                  {3, []int{0, day, 2}, 2},
		"one a day behind":                 {3, []int{0, -day, 2}, 2},
		"one down":                         {3, []int{0, 30}, 30},
		"one down and two just too far":    {3, []int{0, 31}, none},
		"one down and one wrong":           {3, []int{0, day}, none},
		"two down":                         {3, []int{0}, none},
		"all apart":                        {3, []int{-day, 0, day}, none},
		"two of five wrong alike":          {5, []int{day, day, 0, 1, 2}, 1},
		"two against two":                  {5, []int{day, day, 0, 0}, none},
		"each close only to its neighbour": {5, []int{0, 20, 40, 60, 80}, none},
	} {
		clocks := map[string]time.Time{}
		for i, s := range c.seconds {
			clocks[fmt.Sprint(i)] = base.Add(time.Duration(s) * time.Second)
		}
		got, agreed := agree(clocks, majorityOf(c.voters))
		if agreed != (c.want != none) || agreed && !got.Equal(base.Add(time.Duration(c.want)*time.Second)) {
			t.Errorf("%s: got %v, %t", name, got.Sub(base), agreed)
		}
	}
}

func TestEachLeapIsWaitedOutFromWhenItWasSeen(t *testing.T) {
	var watch leapWatch
	start := time.Now()
	for _, step := range []struct {
		after       time.Duration
		leaps, want uint64
	}{
		{0, 1, 0},
		{fsm.LeapWait - time.Second, 1, 0},
		{fsm.LeapWait, 1, 1},
		{fsm.LeapWait + time.Second, 2, 0},
		{2 * fsm.LeapWait, 2, 0},
		{2*fsm.LeapWait + time.Second, 2, 2},
	} {
		if got := watch.waitedOut(step.leaps, start.Add(step.after)); got != step.want {
			t.Errorf("after %s and %d leaps, %d are waited out, not %d", step.after, step.leaps, got, step.want)
		}
	}
}
