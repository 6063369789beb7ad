package fsm

import (
	"context"
	"sync"
)

// Mark is the state hash after one Raft entry.
type Mark struct {
	Index uint64
	Hash  Hash
}

// appliedLog remembers the latest marks, and wakes those who wait for an index.
type appliedLog struct {
	mu     sync.Mutex
	last   Mark
	recent [4096]Mark
	// moved is closed at the next mark. It is nil while nobody waits.
	moved chan struct{}
}

func (a *appliedLog) add(mark Mark) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.last, a.recent[mark.Index%uint64(len(a.recent))] = mark, mark
	if a.moved != nil {
		close(a.moved)
		a.moved = nil
	}
}

// Applied returns the last entry applied, with the state hash that it left.
func (m *Machine) Applied() Mark {
	m.applied.mu.Lock()
	defer m.applied.mu.Unlock()
	return m.applied.last
}

// MarkAt returns the mark of a recently applied entry.
func (m *Machine) MarkAt(index uint64) (Mark, bool) {
	m.applied.mu.Lock()
	defer m.applied.mu.Unlock()
	mark := m.applied.recent[index%uint64(len(m.applied.recent))]
	return mark, index != 0 && mark.Index == index
}

// WaitApplied returns once the entry at index has been applied.
func (m *Machine) WaitApplied(ctx context.Context, index uint64) error {
	a := &m.applied
	for {
		a.mu.Lock()
		if a.last.Index >= index {
			a.mu.Unlock()
			return nil
		}
		if a.moved == nil {
			a.moved = make(chan struct{})
		}
		moved := a.moved
		a.mu.Unlock()
		select {
		case <-moved:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
