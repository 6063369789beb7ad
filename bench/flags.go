package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/replay-ledger/ledgerd/bench/internal/drive"
)

// count is a flag's value that must be at least 1. It may be written as 10_000_000.
type count int

func (c *count) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 0, 0)
	if err != nil || n < 1 {
		return fmt.Errorf("%q is not a whole number of at least 1", text)
	}
	*c = count(n)
	return nil
}

// span is a flag's value that must be longer than zero.
type span struct{ time.Duration }

func (s *span) UnmarshalText(text []byte) (err error) {
	if s.Duration, err = time.ParseDuration(string(text)); err != nil || s.Duration <= 0 {
		return fmt.Errorf("%q is not a duration longer than zero, such as 750ms or 10m", text)
	}
	return nil
}

// loop is a closed loop that is timed for this long, after a third as long of warm-up.
func (s span) loop(callers count) drive.Closed {
	return drive.Closed{Callers: int(callers), Warmup: s.Duration / 3, Duration: s.Duration}
}
