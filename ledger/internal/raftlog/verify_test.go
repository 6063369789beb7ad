package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

// eventful returns the folder of a closed store that holds entries 11 to 40 of term 2, in tables and
// in the WAL. Entries from before both ends were cut are still in its files.
func eventful(t *testing.T) string {
	s, dir := filled(t)
	must(t, s.db.Flush())
	must(t, s.DeleteRange(5, 40))
	appendEntries(t, s, 5, 20, 2)
	must(t, s.db.Flush())
	must(t, s.SetSnapshot(Snapshot{Index: 12, Term: 2}))
	must(t, s.DeleteRange(1, 10))
	for index := uint64(21); index <= 40; index++ {
		appendEntries(t, s, index, index, 2)
	}
	must(t, s.Close())
	return dir
}

func filesOf(t *testing.T, dir string) []string {
	names, err := filepath.Glob(filepath.Join(dir, LogDir, "*"))
	must(t, err)
	return append(names, filepath.Join(dir, VoteFile), filepath.Join(dir, EndFile))
}

// harmed opens a store in which one file has other contents, or is missing if they are nil. It must
// be refused, or hold every entry since its snapshot.
func harmed(t *testing.T, dir, path string, contents []byte, what string) (refused bool) {
	t.Helper()
	sound, err := os.ReadFile(path)
	must(t, err)
	if must(t, os.Remove(path)); contents != nil {
		must(t, os.WriteFile(path, contents, 0o600))
	}
	defer func() { must(t, os.WriteFile(path, sound, 0o600)) }()
	s, err := OpenReadOnly(dir)
	if errors.Is(err, ErrDamaged) {
		return true
	}
	must(t, err)
	defer s.Close()
	if err := holdsFrom(s, 13, 40, 2); err != nil {
		t.Fatalf("%s in %s went unnoticed: %v", what, filepath.Base(path), err)
	}
	return false
}

func TestAFlippedBitIsRefusedOrHarmless(t *testing.T) {
	if testing.Short() {
		t.Skip("it opens the store hundreds of times")
	}
	dir, seed, pageBytes := eventful(t), rand.Uint64(), os.Getpagesize()
	random, refusals := rand.New(rand.NewPCG(seed, 0)), 0
	for _, path := range filesOf(t, dir) {
		sound, err := os.ReadFile(path)
		must(t, err)
		used := len(bytes.TrimRight(sound, "\x00"))
		for range min(used, 100) {
			at := random.IntN(used)
			if filepath.Base(path) == VoteFile {
				at = at/pageBytes*pageBytes + random.IntN(256) // the rest of each page is empty
			}
			flipped, bit := bytes.Clone(sound), byte(1)<<random.IntN(8)
			flipped[at] ^= bit
			if harmed(t, dir, path, flipped, fmt.Sprintf("seed %d: a flip of %#x at byte %d", seed, bit, at)) {
				refusals++
			}
		}
	}
	if refusals < 200 {
		t.Errorf("only %d flips were refused, so most missed the entries", refusals)
	}
}

func TestATruncatedOrMissingFileIsRefusedOrHarmless(t *testing.T) {
	dir := eventful(t)
	for _, path := range filesOf(t, dir) {
		sound, err := os.ReadFile(path)
		must(t, err)
		for size := 0; size < len(sound); size += 1 + len(sound)/40 {
			harmed(t, dir, path, sound[:size], fmt.Sprintf("a cut to %d bytes", size))
		}
		needed := filepath.Dir(path) == dir
		if !harmed(t, dir, path, nil, "the loss of all") && needed {
			t.Errorf("the store opens without %s", path)
		}
	}
}

func TestAnOlderCopyOfTheLogIsRefused(t *testing.T) {
	for name, since := range map[string]func(*Store){
		"an entry was added": func(s *Store) { appendEntries(t, s, 41, 41, 1) },
		"its end was replaced by a shorter one": func(s *Store) {
			must(t, s.DeleteRange(31, 40))
			appendEntries(t, s, 31, 33, 2)
		},
	} {
		s, dir := filled(t)
		log, older := filepath.Join(dir, LogDir), t.TempDir()
		must(t, s.Close())
		must(t, os.CopyFS(older, os.DirFS(log)))
		s = reopen(t, s, dir)
		since(s)
		must(t, errors.Join(s.Close(), os.RemoveAll(log), os.CopyFS(log, os.DirFS(older))))
		if _, err := Open(dir, nil, nil); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAReplacedEntryThatComesBackIsRefused(t *testing.T) {
	s, dir := filled(t)
	replaced := make([]byte, encodedBytes(entry(31, 1)))
	encode(replaced, entry(31, 1), 1)
	must(t, s.DeleteRange(31, 40))
	appendEntries(t, s, 31, 33, 2)
	must(t, errors.Join(s.db.Set(keyOf(31), replaced, nil), s.Close()))
	if _, err := Open(dir, nil, nil); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}
