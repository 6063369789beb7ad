// Package report prints what was measured, for people or as JSON Lines.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/replay-ledger/ledgerd/bench/internal/drive"
)

// Printer writes rows to Out as they come, and everything else to Notes.
type Printer struct {
	Out, Notes io.Writer
	JSON       bool
}

// Notef prints a line that is not a result.
func (p *Printer) Notef(format string, args ...any) { fmt.Fprintf(p.Notes, format+"\n", args...) }

// Row prints one result. Figures alternate names and values; a name carries its unit.
func (p *Printer) Row(name string, figures ...any) {
	line, format, end := fmt.Sprintf("%-44s", name), "  %s %s", "\n"
	if p.JSON {
		line, format, end = `{"name":`+p.text(name), ",%q:%s", "}\n"
	}
	for i := 0; i < len(figures); i += 2 {
		line += fmt.Sprintf(format, figures[i], p.text(figures[i+1]))
	}
	fmt.Fprint(p.Out, line+end)
}

// Run prints a run's rate and latencies, and then any other figures.
func (p *Printer) Run(name string, r drive.Result, figures ...any) {
	q := func(q float64) float64 { return Ms(r.Latency.Quantile(q)) }
	p.Row(name, append([]any{"opsPerSec", r.Rate(), "p50Ms", q(0.5), "p99Ms", q(0.99), "p999Ms", q(0.999), "maxMs", q(1)}, figures...)...)
}

func (p *Printer) text(value any) string {
	if number, ok := value.(float64); ok {
		if math.IsNaN(number) || math.IsInf(number, 0) {
			return "null"
		}
		return strconv.FormatFloat(rounded(number), 'f', -1, 64)
	}
	if !p.JSON {
		return fmt.Sprint(value)
	}
	text, _ := json.Marshal(value) // strings and whole numbers cannot fail
	return string(text)
}

// rounded keeps three digits, and all of the whole part.
func rounded(x float64) float64 {
	if math.Abs(x) >= 100 {
		return math.Round(x)
	}
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	return x
}

// Ms is a duration in milliseconds.
func Ms(d time.Duration) float64 { return d.Seconds() * 1000 }

// Met is the word for whether a target was reached.
func Met(reached bool) string {
	if reached {
		return "met"
	}
	return "missed"
}
