package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// The names that rows and targets share.
const (
	Ledgerd = "ledgerd"
	Etcd    = "etcd"

	Consume     = "consume"
	ConsumeJSON = "consume-json"
	Authorize   = "authorize"

	Plain = "plain"
	Ours  = "ours"
)

// replicated are the peers that keep the same promise, and so count toward targets.
var replicated = []string{Etcd, "nats", "postgres"}

// Cell is one piece of work for one system.
type Cell struct {
	System   string `json:"system"`
	Workload string `json:"workload"`
	// Verifier is empty unless the workload is Authorize. For ledgerd it is then Ours.
	Verifier string `json:"verifier"`
	Callers  int    `json:"callers"`
	Clients  int    `json:"clients"`
}

// Who names the system, with a peer's verifier.
func (c Cell) Who() string {
	if c.Verifier == "" || c.System == Ledgerd {
		return c.System
	}
	return c.System + " (" + c.Verifier + ")"
}

// Work names the workload and its shape.
func (c Cell) Work() string {
	switch {
	case c.Callers == 1:
		return c.Workload + ", 1 caller"
	case c.Clients == 1:
		return fmt.Sprintf("%s, %d callers", c.Workload, c.Callers)
	}
	return fmt.Sprintf("%s, %d callers over %d clients", c.Workload, c.Callers, c.Clients)
}

// Measured is a cell's figures, from one round or as the median of several.
type Measured struct {
	Cell
	OpsPerSec float64 `json:"opsPerSec"`
	P50Ms     float64 `json:"p50Ms"`
	P99Ms     float64 `json:"p99Ms"`
}

// Medians takes the median of each figure over the rounds of one cell.
func Medians(rounds []Measured) Measured {
	var rates, p50s, p99s []float64
	for _, r := range rounds {
		rates, p50s, p99s = append(rates, r.OpsPerSec), append(p50s, r.P50Ms), append(p99s, r.P99Ms)
	}
	return Measured{Cell: rounds[0].Cell, OpsPerSec: rounded(Median(rates)), P50Ms: rounded(Median(p50s)), P99Ms: rounded(Median(p99s))}
}

// Median is the middle value, or the mean of the middle two.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Table prints the rows grouped by their work, each with a bar scaled to its group's best rate.
func Table(w io.Writer, rows []Measured) {
	const barWidth = 40
	var order []string
	groups, best := map[string][]Measured{}, map[string]float64{}
	for _, r := range rows {
		work := r.Work()
		if groups[work] == nil {
			order = append(order, work)
		}
		groups[work], best[work] = append(groups[work], r), max(best[work], r.OpsPerSec, 1)
	}
	for _, work := range order {
		fmt.Fprintf(w, "\n%-40s %9s %9s %9s\n", work, "calls/s", "p50 ms", "p99 ms")
		for _, r := range groups[work] {
			bar := strings.Repeat("█", max(int(r.OpsPerSec/best[work]*barWidth+0.5), 1))
			fmt.Fprintf(w, "  %-38s %9.0f %9.2f %9.2f  %s\n", r.Who(), r.OpsPerSec, r.P50Ms, r.P99Ms, bar)
		}
	}
}

// A target sets ledgerd against the fastest of some peers on the same work.
type target struct {
	workload, verifier string
	callers, clients   int
	peers              []string
	figure             figure
	// times is how much better ledgerd should be.
	times float64
}

type figure struct {
	name string
	// lead is how many times better ours is.
	lead func(ours, theirs Measured) float64
}

var (
	rate = figure{"rate", func(ours, theirs Measured) float64 { return ours.OpsPerSec / theirs.OpsPerSec }}
	p50  = figure{"p50", func(ours, theirs Measured) float64 { return theirs.P50Ms / ours.P50Ms }}
	p99  = figure{"p99", func(ours, theirs Measured) float64 { return theirs.P99Ms / ours.P99Ms }}
)

var targets = []target{
	{Consume, "", 512, 1, replicated, rate, 4},
	{Consume, "", 512, 1, replicated, p99, 1},
	{Consume, "", 64, 1, replicated, rate, 2},
	{Consume, "", 512, 64, replicated, rate, 2},
	{Authorize, Plain, 512, 1, replicated, rate, 2.5},
	{Authorize, Ours, 512, 1, replicated, rate, 1.5},
	{Authorize, Plain, 64, 1, replicated, rate, 1.5},
	{Consume, "", 1, 1, []string{Etcd}, p50, 1},
	{Authorize, Plain, 1, 1, []string{Etcd}, p50, 1},
	{ConsumeJSON, "", 64, 1, []string{Etcd}, rate, 2},
}

// Targets prints each target that the rows can judge, with its measured ratio.
func Targets(w io.Writer, rows []Measured) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer table.Flush()
	heading := "\nwork\tfigure\tagainst\ttimes better\ttarget\n"
	for _, t := range targets {
		var ours, best Measured
		for _, r := range rows {
			switch {
			case r.Workload != t.workload || r.Callers != t.callers || r.Clients != t.clients:
			case r.System == Ledgerd:
				ours = r
			case r.Verifier == t.verifier && slices.Contains(t.peers, r.System) && r.OpsPerSec > best.OpsPerSec:
				best = r
			}
		}
		if ours.System == "" || best.System == "" {
			continue
		}
		lead := t.figure.lead(ours, best)
		fmt.Fprintf(table, "%s%s\t%s\t%s\t%.2f\t%g\t%s\n", heading, ours.Work(), t.figure.name, best.Who(), lead, t.times, Met(lead >= t.times))
		heading = ""
	}
}
