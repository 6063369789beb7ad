package main

import (
	"fmt"
	"strconv"
	"time"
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

func positive(flags string, durations ...time.Duration) error {
	for _, d := range durations {
		if d <= 0 {
			return fmt.Errorf("%s must be longer than zero, not %s", flags, d)
		}
	}
	return nil
}
