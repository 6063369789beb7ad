package audit_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
)

// memoryLog keeps its tree with tlog's own functions, and so checks audit.Tree.
type memoryLog struct {
	tb             testing.TB
	signer, public string
	lines          [][]byte
	hashes         []tlog.Hash
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newLog(tb testing.TB, origin string, records int) *memoryLog {
	l := &memoryLog{tb: tb}
	l.rekey(origin)
	return l.grow(records, "first")
}

func (l *memoryLog) rekey(origin string) {
	l.signer = must(audit.NewKey(origin))
	l.public = must(audit.VerifierKey(l.signer))
}

func (l *memoryLog) add(r *ledgerv1.Record) {
	r.Version, r.Position = audit.RecordVersion, l.size()
	line := audit.AppendLine(nil, r)
	l.hashes = append(l.hashes, must(tlog.StoredHashes(int64(l.size()), line, l))...)
	l.lines = append(l.lines, line)
}

func (l *memoryLog) grow(records int, reason string) *memoryLog {
	for range records {
		l.add(&ledgerv1.Record{Kind: audit.KindFlagged, Subject: &ledgerv1.Subject{MessageId: "m<1>"}, Reason: reason})
	}
	return l
}

// fork returns a copy of the first size records, with the same key.
func (l *memoryLog) fork(size int) *memoryLog {
	return &memoryLog{l.tb, l.signer, l.public, slices.Clone(l.lines[:size]), slices.Clone(l.hashes[:tlog.StoredHashCount(int64(size))])}
}

func (l *memoryLog) size() uint64 { return uint64(len(l.lines)) }

func (l *memoryLog) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, i := range indexes {
		hashes = append(hashes, l.hashes[i])
	}
	return hashes, nil
}

func (l *memoryLog) checkpoint() string {
	return must(audit.SignCheckpoint(l.signer, l.size(), must(tlog.TreeHash(int64(l.size()), l))))
}

func (l *memoryLog) export(from, to uint64) string {
	file := must(audit.ExportHeader(l.signer, from, to, l.size(), l))
	for _, line := range l.lines[from:to] {
		file = append(append(file, line...), '\n')
	}
	return string(file)
}

func (l *memoryLog) bundle(id string, positions ...uint64) string {
	b := audit.Bundle{Subject: &ledgerv1.Subject{MessageId: id}, Lines: map[uint64][]byte{}}
	for _, position := range positions {
		b.Lines[position] = l.lines[position]
	}
	return string(must(b.Sign(l.signer, l.size(), l)))
}

func (l *memoryLog) verify(file string, o audit.Options) (*audit.Report, error) {
	o.Key = l.public
	return audit.Verify(strings.NewReader(file), o)
}

func (l *memoryLog) accepts(file string, o audit.Options) *audit.Report {
	l.tb.Helper()
	report, err := l.verify(file, o)
	if err != nil {
		l.tb.Fatalf("%v\n%s", err, file)
	}
	return report
}

func (l *memoryLog) refuses(file string, o audit.Options, words string) {
	l.tb.Helper()
	_, err := l.verify(file, o)
	wantFailure(l.tb, err, words)
}

func wantFailure(tb testing.TB, err error, words string) {
	tb.Helper()
	if !errors.Is(err, audit.ErrFailed) || !strings.Contains(err.Error(), words) {
		tb.Fatalf("got %v, want a failed verification that says %q", err, words)
	}
}

func TestEveryRangeVerifiesAgainstTheSameRoot(t *testing.T) {
	l := newLog(t, "ledger", 13)
	want := must(audit.OpenCheckpoint(l.checkpoint(), l.public))
	for from := range l.size() + 1 {
		for to := from; to <= l.size(); to++ {
			r := l.accepts(l.export(from, to), audit.Options{})
			if r.Checkpoint != want || r.From != from || r.Count != to-from || r.Whole != (to-from == l.size()) {
				t.Fatalf("[%d, %d): %+v", from, to, r)
			}
		}
	}
}

func TestNoByteOfAFileCanChange(t *testing.T) {
	l := newLog(t, "ledger", 7)
	for _, file := range []string{l.export(0, 7), l.export(3, 5), l.bundle("m<1>", 1, 4)} {
		l.accepts(file, audit.Options{})
		for i := range len(file) - 1 {
			changed := []byte(file)
			changed[i] ^= 1 << (i % 7)
			l.refuses(string(changed), audit.Options{}, "")
			l.refuses(file[:i], audit.Options{}, "")
		}
	}
}

func TestLinesCannotBeRemovedRepeatedOrReordered(t *testing.T) {
	l := newLog(t, "ledger", 7)
	for _, file := range []string{l.export(0, 7), l.export(2, 6), l.bundle("m<1>", 1, 4, 5)} {
		lines := slices.Collect(strings.Lines(file))
		for i := range lines {
			l.refuses(strings.Join(slices.Concat(lines[:i], lines[i+1:]), ""), audit.Options{}, "")
			l.refuses(file+lines[i], audit.Options{}, "was added")
			for j := range i {
				swapped := slices.Clone(lines)
				swapped[i], swapped[j] = swapped[j], swapped[i]
				l.refuses(strings.Join(swapped, ""), audit.Options{}, "")
			}
		}
	}
}

// The hashes of a shorter range can be worked out from a longer export, with no key.
func TestAnExportCannotBePassedOffAsAShorterRange(t *testing.T) {
	l := newLog(t, "ledger", 8)
	checkpointOf := func(file string) []byte {
		var header map[string]json.RawMessage
		if err := json.NewDecoder(strings.NewReader(file)).Decode(&header); err != nil {
			t.Fatal(err)
		}
		return header["checkpoint"]
	}
	short := l.export(0, 6)
	for _, genuine := range [][]byte{checkpointOf(l.export(0, 8)), audit.Quote(l.checkpoint())} {
		forged := bytes.Replace([]byte(short), checkpointOf(short), genuine, 1)
		l.refuses(string(forged), audit.Options{}, "not the one that the ledger signed")
	}
}

func TestFilesVerifyAsPeopleSaveThem(t *testing.T) {
	l := newLog(t, "ledger", 3)
	since := l.checkpoint()
	saved := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n" }
	for _, file := range []string{l.export(0, 3), l.bundle("m<1>", 1)} {
		for _, variant := range []string{saved(file), strings.TrimSpace(file), "\n" + strings.ReplaceAll(file, "\n", " \n\n")} {
			if _, err := audit.Verify(strings.NewReader(variant), audit.Options{Key: saved(l.public), Since: saved(since)}); err != nil {
				t.Errorf("%q: %v", variant, err)
			}
		}
	}
}

func TestOnlyTheLedgersKeyVerifies(t *testing.T) {
	l := newLog(t, "ledger", 3)
	newLog(t, "ledger", 3).refuses(l.export(0, 3), audit.Options{}, "not signed by this key")
	newLog(t, "other", 3).refuses(l.export(0, 3), audit.Options{}, "another ledger")
	_, err := audit.Verify(strings.NewReader(l.export(0, 3)), audit.Options{Key: l.signer})
	if err == nil || errors.Is(err, audit.ErrFailed) || strings.Contains(err.Error(), l.signer) {
		t.Errorf("a secret key in place of the verifier key: %v", err)
	}
}

func TestAReadErrorIsNotAVerdict(t *testing.T) {
	l := newLog(t, "ledger", 3)
	file, broken := l.export(0, 3), errors.New("disk error")
	_, err := audit.Verify(io.MultiReader(strings.NewReader(file[:len(file)-60]), iotest.ErrReader(broken)), audit.Options{Key: l.public})
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestSinceShowsThatTheLogOnlyGrew(t *testing.T) {
	l := newLog(t, "ledger", 11)
	consistent := func(l *memoryLog, old *memoryLog) error {
		var proof [][]byte
		if old.size() <= l.size() {
			for _, hash := range must(tlog.ProveTree(int64(l.size()), int64(old.size()), l)) {
				proof = append(proof, hash[:])
			}
		}
		return audit.VerifyConsistency(l.public, old.checkpoint(), l.checkpoint(), proof)
	}
	for size := 1; size <= 11; size++ {
		old, rewritten := l.fork(size), l.fork(size-1).grow(1, "other")
		for _, file := range []string{l.export(0, 11), l.export(uint64(size), 11)} {
			if r := l.accepts(file, audit.Options{Since: old.checkpoint()}); r.Since.Size != old.size() {
				t.Fatalf("since %d: %+v", size, r)
			}
			l.refuses(file, audit.Options{Since: rewritten.checkpoint()}, "rewritten")
		}
		if err := consistent(l, old); err != nil {
			t.Fatal(err)
		}
		wantFailure(t, consistent(l, rewritten), "rewritten")
	}
	l.refuses(l.fork(5).export(0, 5), audit.Options{Since: l.checkpoint()}, "removed")
	wantFailure(t, consistent(l.fork(5), l), "removed")
	l.refuses(l.export(0, 11), audit.Options{Since: newLog(t, "ledger", 4).checkpoint()}, "not signed by this key")
	if _, err := l.verify(l.export(6, 11), audit.Options{Since: l.fork(3).checkpoint()}); err == nil {
		t.Error("a range that starts after the checkpoint was accepted")
	}
}

func TestSinceAcrossARestore(t *testing.T) {
	old := newLog(t, "first-epoch", 9)
	l := old.fork(6)
	l.rekey("second-epoch")
	l.add(&ledgerv1.Record{Kind: audit.KindAdmin, Action: audit.ActionRestore, Details: map[string]string{"old_origin": "first-epoch"}})
	file := l.grow(5, "later").export(0, 12)

	r := l.accepts(file, audit.Options{Since: old.fork(6).checkpoint()})
	if fmt.Sprint(r.Restores) != "[{6 first-epoch}]" || !strings.Contains(r.Notes[0], "first-epoch") {
		t.Errorf("%+v", r)
	}
	l.refuses(file, audit.Options{Since: old.checkpoint()}, "records 6 to 8 were lost")
	l.refuses(file, audit.Options{Since: old.fork(3).grow(1, "other").checkpoint()}, "rewritten")
	l.refuses(file, audit.Options{Since: newLog(t, "stranger", 2).checkpoint()}, "neither this ledger")
	wantFailure(t, audit.VerifyConsistency(l.public, old.checkpoint(), l.checkpoint(), nil), "before a restore")
}

func FuzzVerifyAcceptsOnlyWhatWasSigned(f *testing.F) {
	l := newLog(f, "ledger", 5)
	// Each fuzzing process must have the same key.
	l.signer, l.public, _ = note.GenerateKey(bytes.NewReader(make([]byte, 32)), "ledger")
	genuine := []string{l.export(0, 5), l.export(1, 3), l.bundle("m<1>", 2)}
	squeeze := strings.NewReplacer("\uFEFF", "").Replace
	for i, file := range genuine {
		f.Add(file)
		_, genuine[i], _ = strings.Cut(file, "\n")
		genuine[i] = strings.Join(strings.Fields(genuine[i]), "")
	}
	f.Fuzz(func(t *testing.T, file string) {
		if _, err := l.verify(file, audit.Options{}); err != nil {
			return
		}
		_, records, _ := strings.Cut(strings.TrimSpace(squeeze(file)), "\n")
		if !slices.Contains(genuine, strings.Join(strings.Fields(records), "")) {
			t.Fatalf("accepted %q", file)
		}
	})
}
