package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"
)

const (
	// entryOverheadBytes is added to each entry's weight, so that tiny entries are bounded too.
	entryOverheadBytes = 512
	// deleteChunk bounds one bolt transaction, which holds up appends.
	deleteChunk = 256
)

// ErrDamaged marks a store whose contents cannot be trusted.
var ErrDamaged = errors.New("the Raft log is damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(l *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64(make([]byte, 0, 17), l.Index)
	head = append(binary.BigEndian.AppendUint64(head, l.Term), byte(l.Type))
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, l.Data))
}

func (s *Store) bounds() (first, last uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.weights) == 0 {
		return 0, 0
	}
	return s.first, s.first + uint64(len(s.weights)) - 1
}

// FirstIndex implements raft.LogStore.
func (s *Store) FirstIndex() (uint64, error) {
	first, _ := s.bounds()
	return first, nil
}

// LastIndex implements raft.LogStore.
func (s *Store) LastIndex() (uint64, error) {
	_, last := s.bounds()
	return last, nil
}

// GetLog implements raft.LogStore.
func (s *Store) GetLog(index uint64, l *raft.Log) error {
	err := s.read(index, l)
	if errors.Is(err, ErrDamaged) {
		s.fail(err)
	}
	// A follower checks the term of the entry before those that it is sent. If that is the one at
	// which it installed a snapshot, Raft would look for it here, refuse, and be sent the snapshot
	// again. A leader never sends this stand-in, since it lacks the entry before it.
	if errors.Is(err, raft.ErrLogNotFound) {
		if snapshot := s.Snapshot(); index == snapshot.Index {
			*l = raft.Log{Index: index, Term: snapshot.Term, Type: raft.LogNoop}
			return nil
		}
	}
	return err
}

// Covers reports whether the store has the entry with this index and term, and so all before it, in
// the log or in its snapshot.
func (s *Store) Covers(index, term uint64) bool {
	var l raft.Log
	return s.GetLog(index, &l) == nil && l.Term == term || index <= s.Snapshot().Index
}

func (s *Store) read(index uint64, l *raft.Log) error {
	err := s.bolt.GetLog(index, l)
	switch {
	case errors.Is(err, raft.ErrLogNotFound), errors.Is(err, errClosed):
		return err
	case err != nil:
		return fmt.Errorf("%w: entry %d: %w", ErrDamaged, index, err)
	case l.Index != index || !bytes.Equal(l.Extensions, checksum(l)):
		return fmt.Errorf("%w: entry %d fails its checksum", ErrDamaged, index)
	}
	l.Extensions = nil
	return nil
}

// StoreLog implements raft.LogStore.
func (s *Store) StoreLog(l *raft.Log) error { return s.StoreLogs([]*raft.Log{l}) }

// StoreLogs implements raft.LogStore. It returns once the entries are fsynced.
func (s *Store) StoreLogs(logs []*raft.Log) error {
	if _, last := s.bounds(); last != 0 && logs[0].Index != last+1 {
		return fmt.Errorf("entry %d does not follow entry %d", logs[0].Index, last)
	}
	sealed := make([]*raft.Log, len(logs))
	for i, l := range logs {
		sealed[i] = &raft.Log{Index: l.Index, Term: l.Term, Type: l.Type, Data: l.Data, Extensions: checksum(l)}
	}
	if err := s.must(s.bolt.StoreLogs(sealed)); err != nil {
		return err
	}
	for _, l := range logs {
		s.weigh(l)
	}
	return s.must(s.end.raise(logs[len(logs)-1].Index))
}

func (s *Store) weigh(l *raft.Log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.weights) == 0 {
		s.first = l.Index
	}
	weight := uint32(len(l.Data) + entryOverheadBytes)
	s.weights, s.weight = append(s.weights, weight), s.weight+int64(weight)
}

// DeleteRange implements raft.LogStore. Raft deletes from the start, through the end, or both.
func (s *Store) DeleteRange(from, through uint64) error {
	first, last := s.bounds()
	if from, through = max(from, first), min(through, last); last == 0 || from > through {
		return nil
	}
	if through == last {
		// One transaction, so that a crash cannot leave entries with a gap before them.
		if err := s.must(s.end.lower(from - 1)); err != nil {
			return err
		}
		return s.delete(from, through)
	}
	for ; from <= through; from += deleteChunk {
		if err := s.delete(from, min(through, from+deleteChunk-1)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) delete(from, through uint64) error {
	if err := s.must(s.bolt.DeleteRange(from, through)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	clamp := func(index uint64) uint64 { return min(max(index, s.first)-s.first, uint64(len(s.weights))) }
	i, j := clamp(from), clamp(through+1)
	for _, weight := range s.weights[i:j] {
		s.weight -= int64(weight)
	}
	if i == 0 {
		s.first, s.weights = s.first+j, s.weights[j:]
	} else {
		s.weights = s.weights[:i]
	}
	return nil
}

// Bytes is about how much the entries take up.
func (s *Store) Bytes() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.weight
}

// Trailing returns how many of the newest entries fit in so many bytes.
func (s *Store) Trailing(bytes int64) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := 0
	for ; n < len(s.weights); n++ {
		if bytes -= int64(s.weights[len(s.weights)-1-n]); bytes < 0 {
			break
		}
	}
	return uint64(n)
}
