package fsm

import (
	"encoding/binary"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
)

// step is the application of one Raft entry.
type step struct {
	*state
	index uint64
	stamp Stamp
	batch *pebble.Batch
	// refusedSlots are the slots whose refusal counts have changed.
	refusedSlots []uint32
}

// Apply judges the commands of the Raft entry at index, and returns a result for each. An entry
// that the state already has is skipped, with no results.
//
// After an error, memory and disk may differ: the node must stop.
func (m *Machine) Apply(index uint64, entry []byte) ([]Result, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if index <= m.state.progress.Applied {
		return nil, nil
	}
	results, err := m.state.apply(index, entry)
	if err != nil {
		return nil, fmt.Errorf("applying Raft entry %d: %w", index, err)
	}
	m.publish()
	return results, nil
}

func (st *state) apply(index uint64, entry []byte) ([]Result, error) {
	stamp, commands, err := st.entries.parse(entry)
	if err != nil {
		return nil, err
	}
	s := step{state: st, index: index, stamp: stamp, batch: st.db.NewBatch()}
	defer s.batch.Close()
	s.noteStamp()
	results := make([]Result, 0, s.preview(commands))
	for len(commands) > 0 {
		var c command
		if c, commands, err = nextCommand(commands); err != nil {
			return nil, err
		}
		result, err := s.dispatch(c)
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, s.commit()
}

// preview counts the commands, and warms the keys that they spend.
func (s *step) preview(commands []byte) (n int) {
	var keys []Key
	for ; len(commands) > 0; n++ {
		var c command
		if c, commands, _ = nextCommand(commands); c.kind == kindConsume || c.kind == kindAuthorize {
			keys = append(keys, spendKey(c.prefix))
		}
	}
	s.replay.Warm(keys)
	return n
}

func (s *step) dispatch(c command) (Result, error) {
	switch {
	case c.kind == kindTick:
		return s.tick(c)
	case c.kind == kindChange:
		return s.change(c)
	case c.revision != s.admin.Revision:
		return Result{Code: Stale}, nil
	case c.kind == kindConsume:
		return s.consume(c)
	case c.kind == kindAuthorize:
		return s.authorize(c)
	case c.kind == kindRefuse:
		return s.refuse(c)
	default:
		return s.appendOnce(c)
	}
}

// commit writes the entry's effects and its index in one batch, so a crash leaves all or none:
// a key is never kept without its record, nor a record without its key.
func (s *step) commit() error {
	s.progress.Applied = s.index
	s.progress.ReplaySum, s.progress.Revision = s.replay.Sum(), s.admin.Revision
	if err := s.replay.Flush(s.batch, s.index); err != nil {
		return err
	}
	if err := s.flushRefusals(); err != nil {
		return err
	}
	if err := s.setFixed(progressKey, &s.progress); err != nil {
		return err
	}
	return s.log.Commit(s.batch)
}

// setFixed stores a struct of fixed-size numbers.
func (s *step) setFixed(key []byte, value any) error {
	data, err := binary.Append(nil, binary.BigEndian, value)
	if err != nil {
		return err
	}
	return s.batch.Set(key, data, nil)
}
