package render

import (
	"fmt"
	"io"
	"strings"
	"time"
)

const (
	barCells    = 30
	redrawEvery = 100 * time.Millisecond
)

// Progress is a bar that redraws itself on one line of a terminal. With no Terminal it draws nothing.
type Progress struct {
	Terminal io.Writer
	Unit     string

	drawn time.Time
}

// Set moves the bar.
func (p *Progress) Set(done, total uint64) {
	if p.Terminal == nil || total == 0 || time.Since(p.drawn) < redrawEvery {
		return
	}
	p.drawn = time.Now()
	share := min(float64(done)/float64(total), 1)
	fmt.Fprintf(p.Terminal, "\r[%-*s] %3.0f%%  %d of %d %s", barCells, strings.Repeat("=", int(share*barCells)), 100*share, done, total, p.Unit)
}

// Clear takes the bar away.
func (p *Progress) Clear() {
	if !p.drawn.IsZero() {
		fmt.Fprint(p.Terminal, "\r\x1b[K")
	}
}
