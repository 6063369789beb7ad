package raftlog

import (
	"encoding/binary"
	"encoding/json"
	"errors"

	"github.com/hashicorp/raft"
)

// stable is the term, the vote and the latest snapshot. They share one value that must exist, since
// a missing key would read as "never voted".
type stable struct {
	Values   map[string][]byte `json:"values"`
	Snapshot Snapshot          `json:"snapshot"`
}

var stableKey = []byte("stable")

// Snapshot says that the state, which is stored elsewhere, durably holds the log through Index.
type Snapshot struct {
	Index              uint64             `json:"index"`
	Term               uint64             `json:"term"`
	Configuration      raft.Configuration `json:"configuration"`
	ConfigurationIndex uint64             `json:"configurationIndex"`
	// Applied is an index that the state has reached. It differs from Index because entries that
	// hold no commands never reach the state, and because the state may have run ahead.
	Applied uint64 `json:"applied"`
}

func (s *Store) loadStable() error {
	data, err := s.bolt.Get(stableKey)
	value, ok := unseal(data)
	if err != nil || !ok {
		return errors.New("the term and vote are missing or fail their checksum")
	}
	return json.Unmarshal(value, &s.stable)
}

func (s *Store) saveStable() error {
	value, err := json.Marshal(s.stable)
	if err != nil {
		return err
	}
	return s.must(s.bolt.Set(stableKey, seal(value)))
}

// Snapshot returns the latest snapshot, which is zero before the first.
func (s *Store) Snapshot() Snapshot {
	s.stableMu.Lock()
	defer s.stableMu.Unlock()
	return s.stable.Snapshot
}

// SetSnapshot durably records a snapshot, unless a later one is recorded.
func (s *Store) SetSnapshot(snapshot Snapshot) error {
	s.stableMu.Lock()
	defer s.stableMu.Unlock()
	if snapshot.Index < s.stable.Snapshot.Index {
		return errors.New("a later snapshot exists")
	}
	s.stable.Snapshot = snapshot
	return s.saveStable()
}

// Set implements raft.StableStore.
func (s *Store) Set(key, value []byte) error {
	s.stableMu.Lock()
	defer s.stableMu.Unlock()
	s.stable.Values[string(key)] = value
	return s.saveStable()
}

// Get implements raft.StableStore.
func (s *Store) Get(key []byte) ([]byte, error) {
	s.stableMu.Lock()
	defer s.stableMu.Unlock()
	return s.stable.Values[string(key)], nil
}

// SetUint64 implements raft.StableStore.
func (s *Store) SetUint64(key []byte, value uint64) error {
	return s.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

// GetUint64 implements raft.StableStore.
func (s *Store) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if len(value) != 8 {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}
