package work

import (
	"context"
	"errors"
	"runtime"

	"github.com/replay-ledger/ledgerd/bench/internal/drive"
)

// ErrExhausted means that a run was faster than expected, and used every message that was signed.
var ErrExhausted = errors.New("the run used up the messages that were signed for it")

// Pool holds messages that were signed ahead of a run, so that signing is not timed.
type Pool struct {
	Sign     func(i uint64) ([]byte, error)
	messages [][]byte
}

// Grow signs messages until there are n. It must not be called during a run.
func (p *Pool) Grow(ctx context.Context, n uint64) error {
	have := uint64(len(p.messages))
	if n <= have {
		return nil
	}
	more := make([][]byte, n-have)
	_, err := drive.Closed{Callers: runtime.GOMAXPROCS(0), Calls: n - have}.Run(ctx, func(_ context.Context, _ int, i uint64) (err error) {
		more[i], err = p.Sign(have + i)
		return err
	})
	if err == nil {
		p.messages = append(p.messages, more...)
	}
	return err
}

// Message returns the message numbered i.
func (p *Pool) Message(i uint64) ([]byte, error) {
	if i >= uint64(len(p.messages)) {
		return nil, ErrExhausted
	}
	return p.messages[i], nil
}
