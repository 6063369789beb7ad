package raftlog

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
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

func openBolt(dir string, readOnly bool) (*raftboltdb.BoltStore, error) {
	bolt, err := raftboltdb.New(raftboltdb.Options{
		Path:        filepath.Join(dir, VoteFile),
		BoltOptions: &bbolt.Options{Timeout: time.Second, ReadOnly: readOnly, NoFreelistSync: true},
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, ErrInUse
	}
	return bolt, err
}

func (s *Store) loadStable() error {
	data, err := s.bolt.Get(stableKey)
	value, ok := unseal(data)
	if err != nil || !ok {
		return errors.New("the term and vote are missing or fail their checksum")
	}
	return json.Unmarshal(value, &s.stable)
}

// saveStable first waits for the entries. A leader's last may not be synced yet, and in a new term
// the node would vote, or acknowledge them, on their strength.
func (s *Store) saveStable() error {
	if err := s.syncAll(); err != nil {
		return err
	}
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
