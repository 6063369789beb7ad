package render

import (
	"fmt"
	"io"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

// Status writes what is wrong with a cluster, then its nodes and receivers.
func Status(w io.Writer, s *ledgerv1.GetStatusResponse) {
	if len(s.Problems) == 0 {
		fmt.Fprintln(w, "The cluster is healthy.")
	}
	for _, problem := range s.Problems {
		fmt.Fprintln(w, "PROBLEM:", Text(problem))
	}
	now := "not agreed"
	if s.LedgerTime != nil {
		now = Time(s.LedgerTime)
	}
	fmt.Fprintf(w, "Ledger %s has %s, at revision %d. Ledger time is %s. Node %s answered.\n",
		Name(s.Origin), Count(s.LogSize, "record"), s.Revision, now, Name(s.AnsweredBy))
	if s.CompactionWaits {
		fmt.Fprintln(w, "Ledger time jumped ahead, as it does after downtime, so expired keys are kept for an hour.")
	}
	rows := [][]string{{}, {"NODE", "ROLE", "API", "LAG", "CLOCK", "FREE DISK", "RELEASE"}}
	for _, n := range s.Nodes {
		rows = append(rows, nodeRow(n))
	}
	Table(w, "", rows)
	if len(s.Receivers) > 0 {
		rows = [][]string{{}, {"RECEIVER", "LIVE KEYS", "CAPACITY"}}
		for _, r := range s.Receivers {
			rows = append(rows, []string{Name(r.Recipient), fmt.Sprint(r.LiveKeys), fmt.Sprint(r.Capacity)})
		}
		Table(w, "", rows)
	}
}

func nodeRow(n *ledgerv1.Node) []string {
	role := "non-voter"
	if n.Leader {
		role = "leader"
	} else if n.Voter {
		role = "voter"
	}
	row := []string{Name(n.Id), role, Text(n.Address)}
	if !n.Reachable {
		return append(row, "UNREACHABLE")
	}
	return append(row, fmt.Sprint(n.Lag), n.ClockOffset.AsDuration().Round(time.Millisecond).String(), Bytes(n.FreeDiskBytes), Text(n.Release))
}
