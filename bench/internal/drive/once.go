package drive

import (
	"context"
	"fmt"
	"sync/atomic"
)

// Spend tries to spend the key numbered i, and reports whether this call won it.
type Spend func(ctx context.Context, caller int, i uint64) (won bool, err error)

// Fresh is the Op that spends keys from the number first on, and fails if one is refused.
func (s Spend) Fresh(first uint64) Op {
	return func(ctx context.Context, caller int, i uint64) error {
		won, err := s(ctx, caller, first+i)
		if err == nil && !won {
			err = fmt.Errorf("key %d was refused as a replay at its first use", first+i)
		}
		return err
	}
}

// The size of one CheckOnce.
const (
	RacedKeys = 64
	Racers    = 4
)

// CheckOnce shows that no key wins twice. The keys from first up to next must have been spent: a
// sample of them is sent again, and must all lose. Then Racers callers race for each of the
// RacedKeys keys from next on, and exactly one must win. It returns how many duplicates lost.
func (s Spend) CheckOnce(ctx context.Context, first, next uint64) (refused uint64, err error) {
	sample := min(next-first, RacedKeys)
	err = together(ctx, int(sample), func(ctx context.Context, n int) error {
		key := first + uint64(n)*(next-first)/sample
		won, err := s(ctx, n, key)
		if err == nil && won {
			err = fmt.Errorf("key %d won twice: once in the run, and again after it", key)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	var wins [RacedKeys]atomic.Int32
	err = together(ctx, RacedKeys*Racers, func(ctx context.Context, n int) error {
		won, err := s(ctx, n, next+uint64(n/Racers))
		if won {
			wins[n/Racers].Add(1)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	for key := range wins {
		if n := wins[key].Load(); n != 1 {
			return 0, fmt.Errorf("key %d won %d times in a race of %d callers", next+uint64(key), n, Racers)
		}
	}
	return sample + RacedKeys*(Racers-1), nil
}
