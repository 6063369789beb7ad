package wholefile_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/replay-ledger/ledgerd/internal/wholefile"
)

func TestAFileIsWholePrivateAndAloneAfterEveryWrite(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	replace := func(text string, failure error) error {
		return wholefile.Replace(path, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return errors.Join(err, failure)
		})
	}
	expect := func(err error, wantError bool, want string) {
		t.Helper()
		got, _ := os.ReadFile(path)
		entries, _ := os.ReadDir(dir)
		if (err != nil) != wantError || string(got) != want || len(entries) != 1 {
			t.Fatalf("the error is %v, the file has %q, and the folder %v", err, got, entries)
		}
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			t.Fatalf("the file is %v: %v", info, err)
		}
	}
	expect(wholefile.Create(path, []byte("first")), false, "first")
	expect(wholefile.Create(path, []byte("second")), true, "first")
	expect(replace("half", io.ErrUnexpectedEOF), true, "first")
	expect(replace("third", nil), false, "third")
}
