package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/hashicorp/raft"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func entry(index, term uint64) *raft.Log {
	size := 200
	if index%16 == 0 {
		size = 20_000
	}
	return &raft.Log{Index: index, Term: term, Data: bytes.Repeat([]byte{byte(index)}, size)}
}

func appendEntries(t *testing.T, s *Store, from, through, term uint64) {
	t.Helper()
	var logs []*raft.Log
	for index := from; index <= through; index++ {
		logs = append(logs, entry(index, term))
	}
	must(t, s.StoreLogs(logs))
}

// filled returns a store with a vote, and with entries 1 to 40 of term 1.
func filled(t *testing.T) (s *Store, dir string) {
	t.Helper()
	dir = t.TempDir()
	s, err := Create(dir)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	must(t, s.SetUint64([]byte("term"), 7))
	appendEntries(t, s, 1, 39, 1)
	appendEntries(t, s, 40, 40, 1)
	return s, dir
}

func reopen(t *testing.T, s *Store, dir string) *Store {
	t.Helper()
	must(t, s.Close())
	s, err := Open(dir, nil, func(err error) { t.Error(err) })
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// holds says how the store differs from one with the vote and exactly these entries of term 1.
func holds(s *Store, from, through uint64) error {
	if first, _ := s.FirstIndex(); first != from {
		return fmt.Errorf("it starts at %d, not %d", first, from)
	}
	return holdsFrom(s, max(from, 1), through, 1)
}

// holdsFrom says how the store differs from one with the vote, whose log ends with these entries.
func holdsFrom(s *Store, from, through, term uint64) error {
	if voted, _ := s.GetUint64([]byte("term")); voted != 7 {
		return fmt.Errorf("the term is %d", voted)
	}
	if last, _ := s.LastIndex(); last != through {
		return fmt.Errorf("it ends at %d, not %d", last, through)
	}
	for index := from; index <= through; index++ {
		var l raft.Log
		if err := s.GetLog(index, &l); err != nil || l.Term != term || !bytes.Equal(l.Data, entry(index, term).Data) {
			return errors.Join(fmt.Errorf("entry %d differs", index), err)
		}
	}
	return nil
}

func TestCutsAtBothEndsSurviveARestart(t *testing.T) {
	s, dir := filled(t)
	must(t, s.SetSnapshot(Snapshot{Index: 20, Term: 1, Applied: 20}))
	must(t, s.DeleteRange(1, 10))
	must(t, s.DeleteRange(31, 40))
	must(t, holds(s, 11, 30))
	weight := s.Bytes()
	s = reopen(t, s, dir)
	must(t, holds(s, 11, 30))
	if s.Bytes() != weight {
		t.Errorf("the entries weighed %d bytes, and %d after a restart", weight, s.Bytes())
	}
	if got := s.Trailing(3 * (200 + entryOverheadBytes)); got != 3 {
		t.Errorf("%d entries fit in the room for 3", got)
	}
	if s.StoreLog(entry(32, 1)) == nil {
		t.Error("an entry was stored after a gap")
	}
}

func TestACrashDuringAnInstallKeepsOnlyALogThatLeadsToTheSnapshot(t *testing.T) {
	for name, c := range map[string]struct {
		snapshot       Snapshot
		first, through uint64
	}{
		"the log holds the snapshot's entry":     {Snapshot{Index: 30, Term: 1}, 1, 40},
		"the log ends before it":                 {Snapshot{Index: 41, Term: 2}, 0, 0},
		"the log has another entry in its place": {Snapshot{Index: 30, Term: 2}, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s, dir := filled(t)
			must(t, s.SetSnapshot(c.snapshot))
			s = reopen(t, s, dir)
			must(t, holds(s, c.first, c.through))
			var l raft.Log
			if must(t, s.GetLog(c.snapshot.Index, &l)); l.Term != c.snapshot.Term {
				t.Errorf("the entry at the snapshot has term %d", l.Term)
			}
		})
	}
}

func TestCoversNeedsTheSameTermOrASnapshot(t *testing.T) {
	s, _ := filled(t)
	must(t, s.SetSnapshot(Snapshot{Index: 20, Term: 1}))
	must(t, s.DeleteRange(1, 10))
	for at, want := range map[[2]uint64]bool{{5, 1}: true, {20, 1}: true, {40, 1}: true, {40, 2}: false, {41, 1}: false} {
		if s.Covers(at[0], at[1]) != want {
			t.Errorf("Covers(%d, %d) is not %t", at[0], at[1], want)
		}
	}
}

func TestASecondProcessIsNotToldOfDamage(t *testing.T) {
	_, dir := filled(t)
	if _, err := Open(dir, nil, nil); !errors.Is(err, ErrInUse) || errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}
