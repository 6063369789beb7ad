package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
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
		size = 9000 // spills over several pages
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
	s, err := Create(dir, func(err error) { t.Error(err) })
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
	s, err := Open(dir, func(err error) { t.Error(err) })
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// holds says how the store differs from one with the vote and exactly these entries of term 1.
func holds(s *Store, from, through uint64) error {
	if term, _ := s.GetUint64([]byte("term")); term != 7 {
		return fmt.Errorf("the term is %d", term)
	}
	if first, last := s.bounds(); first != from || last != through {
		return fmt.Errorf("it holds %d to %d, not %d to %d", first, last, from, through)
	}
	for index := max(from, 1); index <= through; index++ {
		var l raft.Log
		if err := s.GetLog(index, &l); err != nil || l.Term != 1 || !bytes.Equal(l.Data, entry(index, 1).Data) {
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

func TestAnOlderCopyOfTheLogIsRefused(t *testing.T) {
	s, dir := filled(t)
	path := filepath.Join(dir, LogFile)
	older, err := os.ReadFile(path)
	must(t, err)
	appendEntries(t, s, 41, 41, 1)
	must(t, s.Close())
	must(t, os.WriteFile(path, older, 0o600))
	if _, err := Open(dir, nil); !errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}

func TestASecondProcessIsNotToldOfDamage(t *testing.T) {
	_, dir := filled(t)
	if _, err := Open(dir, nil); !errors.Is(err, ErrInUse) || errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}

// harmed opens a store whose file has been harmed. It must be refused, or be whole and stay so.
func harmed(t *testing.T, dir, what string) (refused bool) {
	t.Helper()
	s, err := Open(dir, func(err error) { t.Errorf("%s was found only later: %v", what, err) })
	if errors.Is(err, ErrDamaged) {
		return true
	}
	must(t, err)
	defer s.Close()
	if err := holds(s, 1, 40); err != nil {
		t.Fatalf("%s went unnoticed: %v", what, err)
	}
	return false
}

func TestAFlippedBitIsRefusedOrHarmless(t *testing.T) {
	s, dir := filled(t)
	must(t, s.Close())
	seed, pageBytes := rand.Uint64(), os.Getpagesize()
	random, refusals := rand.New(rand.NewPCG(seed, 0)), 0
	for name, flips := range map[string]int{LogFile: 600, EndFile: 50} {
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR, 0)
		must(t, err)
		defer file.Close()
		sound, err := os.ReadFile(file.Name())
		must(t, err)
		for range flips {
			at := random.IntN(len(bytes.TrimRight(sound, "\x00")))
			if name == LogFile && random.IntN(4) > 0 {
				at = at/pageBytes*pageBytes + random.IntN(128) // headers and elements
			}
			bit := byte(1) << random.IntN(8)
			_, err = file.WriteAt([]byte{sound[at] ^ bit}, int64(at))
			must(t, err)
			if harmed(t, dir, fmt.Sprintf("seed %d: a flip of %#x at byte %d of %s", seed, bit, at, name)) {
				refusals++
			}
			_, err = file.WriteAt(sound[at:at+1], int64(at))
			must(t, err)
		}
	}
	if refusals < 200 {
		t.Errorf("only %d flips were refused, so most missed the entries", refusals)
	}
}

func TestATruncatedOrMissingFileIsRefusedOrHarmless(t *testing.T) {
	s, dir := filled(t)
	must(t, s.Close())
	for name, step := range map[string]int{LogFile: 1021, EndFile: 1} {
		path := filepath.Join(dir, name)
		sound, err := os.ReadFile(path)
		must(t, err)
		for size := len(sound) - 1; size >= 0; size -= step {
			must(t, os.Truncate(path, int64(size)))
			harmed(t, dir, fmt.Sprintf("cutting %s to %d bytes", name, size))
		}
		must(t, os.Truncate(path, 0))
		empty := harmed(t, dir, "emptying "+name)
		must(t, os.Remove(path))
		if !empty || !harmed(t, dir, "removing "+name) {
			t.Errorf("the store opens without %s", name)
		}
		must(t, os.WriteFile(path, sound, 0o600))
	}
}
