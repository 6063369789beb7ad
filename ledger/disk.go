package ledger

import (
	"fmt"
	"log/slog"
	"time"
)

const scrubEvery = 24 * time.Hour

func (n *Node) measureDisk() {
	if usage, err := n.cfg.FS.GetDiskUsage(n.cfg.Dir); err == nil {
		n.freeDisk.Store(usage.AvailBytes)
	}
}

// Room says why the cluster should take no new calls, or returns nil. Reads, compaction and admin
// commands go on in the reserve. A minority of followers that are low on disk stops nothing.
func (n *Node) Room() error {
	if low := n.lowOnDisk.Load(); low != nil {
		return fmt.Errorf("%w: nodes %v are below their reserve of free disk; free some space or grow the disks", ErrUnavailable, *low)
	}
	return nil
}

func (n *Node) checkRoom() {
	voters, leader := n.configuration().voters(), n.reign.Load().leader
	var low []string
	blocked := false
	for _, id := range voters {
		if report := n.reportOf(id); report != nil && report.LowOnDisk {
			low = append(low, id)
			blocked = blocked || id == leader || id == n.ID()
		}
	}
	if blocked || len(low) > 0 && len(voters)-len(low) < majorityOf(len(voters)) {
		n.lowOnDisk.Store(&low)
	} else {
		n.lowOnDisk.Store(nil)
	}
}

// scrub finds damage in the parts of the state that nobody reads, while other nodes still have them.
func (n *Node) scrub() {
	for {
		if err := n.machine.Scrub(n.ctx); err != nil && n.ctx.Err() == nil {
			slog.Error("reading the whole state", "error", err)
		}
		if !n.sleep(scrubEvery, nil) {
			return
		}
	}
}
