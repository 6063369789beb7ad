package fsm

import (
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/fsm/internal/replay"
	"github.com/replay-ledger/ledgerd/internal/limit"
)

// attemptSlot is the slot of the replay set that remembers, for attemptLifetime, which attempts at
// Record, Flag and admin changes have succeeded.
const (
	attemptSlot     = 0
	attemptLifetime = 5 * time.Minute
	attemptCapacity = limit.DefaultCapacity
)

func (s *step) rememberAttempt(attempt Key, position uint64) {
	expiry := max(1, s.stamp.Time.Add(attemptLifetime).UnixMicro())
	s.replay.Put(attemptSlot, attempt, replay.Entry{Expiry: expiry, Position: position})
}

// appendOnce writes a derived or flagged record, unless this attempt already has.
func (s *step) appendOnce(c command) (Result, error) {
	r, err := c.record()
	if err != nil {
		return Result{}, err
	}
	attempt := Key(c.prefix)
	if first, ok := s.replay.Get(attempt); ok {
		taint, err := s.taint(r.Subject)
		return Result{Code: Done, Position: first.Position, Taint: taint}, err
	}
	if s.full(attemptSlot) {
		return failed(Full, "the ledger is at its limit of %d Record and Flag calls in %s", attemptCapacity, attemptLifetime), nil
	}
	result, err := s.append(r)
	s.rememberAttempt(attempt, result.Position)
	return result, err
}

func (s *step) append(r *ledgerv1.Record) (Result, error) {
	position, taint, err := s.log.Append(r, s.stamp.Time.UnixMicro(), s.stamp.Seed)
	return Result{Code: Done, Position: position, Taint: &taint}, err
}

func (s *step) taint(subject *ledgerv1.Subject) (*Taint, error) {
	taint, err := s.log.Current(subject)
	return &taint, err
}
