package ledger

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/replay-ledger/ledgerd/internal/limit"
)

// reading is ledger time at one moment of this node's monotonic clock.
type reading struct {
	wall, at time.Time
	agreed   bool
	// dispute names the clocks when no majority agrees. wall is then the last good reading, carried
	// forward, and serves only to date records.
	dispute string
}

func (r *reading) now() time.Time { return r.wall.Add(time.Since(r.at)) }

// readClocks sets ledger time from the voters' latest reports.
func (n *Node) readClocks() {
	voters, now := n.configuration().voters(), time.Now()
	clocks := map[string]time.Time{}
	for _, id := range voters {
		if id == n.ID() {
			clocks[id] = n.cfg.Clock().Round(0)
		} else if report := n.peers.recent(id); report != nil {
			clocks[id] = report.clockNow(now)
		}
	}
	next := &reading{at: now}
	if next.wall, next.agreed = agree(clocks, majorityOf(len(voters))); !next.agreed {
		next.wall, next.dispute = n.reading.Load().now(), describeClocks(voters, clocks)
	}
	n.reading.Store(next)
}

// agree returns the median of the largest group of clocks that lie within limit.ClockSkew of each
// other, if that group is a majority.
func agree(clocks map[string]time.Time, majority int) (time.Time, bool) {
	var sorted, best []time.Time
	for _, t := range clocks {
		sorted = append(sorted, t)
	}
	slices.SortFunc(sorted, time.Time.Compare)
	first := 0
	for last, t := range sorted {
		for t.Sub(sorted[first]) > limit.ClockSkew {
			first++
		}
		if group := sorted[first : last+1]; len(group) > len(best) {
			best = group
		}
	}
	if len(best) < majority {
		return time.Time{}, false
	}
	return best[len(best)/2], true
}

func describeClocks(voters []string, clocks map[string]time.Time) string {
	var said []string
	for _, id := range voters {
		if t, ok := clocks[id]; ok {
			said = append(said, fmt.Sprintf("node %s says %s", id, t.UTC().Format(time.RFC3339)))
		} else {
			said = append(said, fmt.Sprintf("node %s has not answered", id))
		}
	}
	return fmt.Sprintf("no majority of the voters' clocks agree within %s: %s", limit.ClockSkew, strings.Join(said, ", "))
}
