package fsm

import (
	"encoding/binary"
	"time"
)

const (
	// compactionLag is how long a key outlives its expiry.
	compactionLag = time.Minute
	// compactionRows bounds one step, so that a mass expiry holds up no call for long.
	compactionRows = 8192

	// leapSize is the jump between two stamps that puts ledger time in doubt.
	leapSize = 5 * time.Minute
	// LeapWait is how long, on its monotonic clock, a leader lets compaction wait after a leap.
	// Dropping keys on a wrong clock would raise floors past every honest envelope.
	LeapWait = time.Hour
	// TickEvery is the longest that a leader goes without a Tick. It is far below leapSize, so
	// that an idle spell does not look like a leap.
	TickEvery = 30 * time.Second
)

func (s *step) noteStamp() {
	if !s.stamp.Agreed {
		return
	}
	now, last := s.stamp.Time.UnixMicro(), s.progress.StampMicros
	if last != 0 && now-last > leapSize.Microseconds() {
		s.progress.Leaps++
	}
	s.progress.StampMicros = now
}

func (s *step) tick(c command) (Result, error) {
	if !s.stamp.Agreed {
		return Result{Code: NoTime}, nil
	}
	s.progress.LeapsWaitedOut = max(s.progress.LeapsWaitedOut, binary.BigEndian.Uint64(c.prefix))
	// Each step starts at another slot, so that one busy receiver cannot starve the others.
	slots := uint64(len(s.admin.Slots) + 1)
	for i, budget := uint64(0), compactionRows; i < slots && budget > 0; i++ {
		slot := uint32((s.index + i) % slots)
		if !s.compactable(slot, s.stamp.Time) {
			continue
		}
		read, err := s.replay.Compact(s.batch, slot, horizon(s.stamp.Time), budget)
		if err != nil {
			return Result{}, err
		}
		budget -= read
	}
	return Result{Code: Done}, s.reportSuppressed()
}

func horizon(now time.Time) int64 { return now.Add(-compactionLag).UnixMicro() }

func (st *state) compactable(slot uint32, now time.Time) bool {
	return st.replay.Due(slot, horizon(now)) && (!st.timeInDoubt() || st.full(slot))
}

func (st *state) timeInDoubt() bool { return st.progress.Leaps > st.progress.LeapsWaitedOut }

func (st *state) full(slot uint32) bool {
	live := st.replay.Summary(slot).Live
	if slot == attemptSlot {
		return live >= attemptCapacity
	}
	r := st.admin.receivers[slot-1]
	return r != nil && live >= r.Capacity
}

// Leaps counts the jumps ahead that ledger time has made.
func (m *Machine) Leaps() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.progress.Leaps
}

// CompactionDue reports whether a Tick stamped now would drop anything.
func (m *Machine) CompactionDue(now time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for slot := range uint32(len(m.state.admin.Slots) + 1) {
		if m.state.compactable(slot, now) {
			return true
		}
	}
	return false
}
