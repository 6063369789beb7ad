package main

import (
	"context"
	"errors"
	"runtime"

	"github.com/replay-ledger/ledgerd/bench/internal/drive"
	"github.com/replay-ledger/ledgerd/bench/internal/report"
	"github.com/replay-ledger/ledgerd/bench/internal/system"
	"github.com/replay-ledger/ledgerd/bench/internal/work"
)

// series is the numbered keys or messages that one running system is sent. None is sent twice,
// except on purpose.
type series struct {
	// pool is nil for keys, which need no signing.
	pool *work.Pool
	next uint64
	// shortLived keys may rightly be forgotten during a run, so only the last are sent again.
	shortLived bool
	// peak is the highest rate so far, from which the next run's need for messages is guessed.
	peak float64
	// refused counts the duplicates that were sent on purpose, and lost.
	refused uint64
	// around, if set, wraps each run.
	around func(loop drive.Closed, run func() error) error
}

// profile has later runs save CPU profiles, in files whose paths begin with prefix.
func (s *series) profile(ctx context.Context, ledger *system.Ledger, prefix string) {
	s.around = func(loop drive.Closed, run func() error) error {
		return ledger.Profile(ctx, prefix, loop.Warmup+loop.Duration, run)
	}
}

// measure runs a closed loop on fresh keys, and then checks that none can win twice. A run that
// uses up its messages is thrown away, and made again with more.
func (s *series) measure(ctx context.Context, loop drive.Closed, spend drive.Spend) (drive.Result, error) {
	const firstGuess, margin = 1000, 1.5
	seconds := (loop.Warmup + loop.Duration).Seconds()
	for {
		need := uint64(max(s.peak, firstGuess)*margin*seconds) + uint64(loop.Callers)
		if err := s.sign(ctx, need); err != nil {
			return drive.Result{}, err
		}
		runtime.GC()
		first := s.next
		result, err := s.run(ctx, loop, spend.Fresh(first))
		s.next += result.Issued
		if errors.Is(err, work.ErrExhausted) {
			s.peak = float64(result.Issued) / (loop.Warmup + result.Elapsed).Seconds()
			continue
		}
		if err != nil {
			return result, err
		}
		s.peak = max(s.peak, result.Rate())
		return result, s.checkOnce(ctx, spend, first)
	}
}

// checkOnce sends again some of the keys from first on, and races a few new ones.
func (s *series) checkOnce(ctx context.Context, spend drive.Spend, first uint64) error {
	if err := s.sign(ctx, drive.RacedKeys); err != nil {
		return err
	}
	if s.shortLived {
		first = s.next - min(s.next-first, drive.RacedKeys)
	}
	refused, err := spend.CheckOnce(ctx, first, s.next)
	s.next, s.refused = s.next+drive.RacedKeys, s.refused+refused
	return err
}

// medianRate measures several times.
func (s *series) medianRate(ctx context.Context, rounds count, loop drive.Closed, spend drive.Spend) (float64, error) {
	var rates []float64
	for range rounds {
		result, err := s.measure(ctx, loop, spend)
		if err != nil {
			return 0, err
		}
		rates = append(rates, result.Rate())
	}
	return report.Median(rates), nil
}

func (s *series) run(ctx context.Context, loop drive.Closed, op drive.Op) (result drive.Result, err error) {
	if s.around == nil {
		return loop.Run(ctx, op)
	}
	err = s.around(loop, func() (err error) {
		result, err = loop.Run(ctx, op)
		return err
	})
	return result, err
}

func (s *series) sign(ctx context.Context, more uint64) error {
	if s.pool == nil {
		return nil
	}
	return s.pool.Grow(ctx, s.next+more)
}
