package raftlog

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// unsyncedPages asks the kernel how much of a file a loss of power would take.
func unsyncedPages(t *testing.T, path string) uint64 {
	t.Helper()
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	var stat unix.Cachestat_t
	if err := unix.Cachestat(uint(file.Fd()), &unix.CachestatRange{}, &stat, 0); err != nil {
		t.Skip("this kernel has no cachestat: ", err)
	}
	return stat.Dirty + stat.Writeback
}

func TestAVoteIsOnDiskWhenItReturns(t *testing.T) {
	s, dir := filled(t)
	control, err := os.Create(filepath.Join(dir, "control"))
	must(t, err)
	defer control.Close()
	_, err = control.WriteString("unsynced")
	must(t, err)
	before := unsyncedPages(t, control.Name())
	if must(t, control.Sync()); before == 0 || unsyncedPages(t, control.Name()) != 0 {
		t.Skip("this file system does not show what is synced")
	}
	for _, write := range []struct {
		name  string
		do    func() error
		files []string
	}{
		{"a vote", func() error { return s.SetUint64([]byte("term"), 8) }, []string{VoteFile}},
		{"a snapshot", func() error { return s.SetSnapshot(Snapshot{Index: 9, Term: 1}) }, []string{VoteFile}},
		{"a cut of the end", func() error { return s.DeleteRange(30, 40) }, []string{EndFile}},
	} {
		must(t, write.do())
		for _, name := range write.files {
			if pages := unsyncedPages(t, filepath.Join(dir, name)); pages != 0 {
				t.Errorf("after %s, %d pages of %s are not on disk", write.name, pages, name)
			}
		}
	}
}
