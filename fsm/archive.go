package fsm

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"path"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// An archive is the state as one stream, for a follower that is behind or for a backup: a line of
// JSON, the files that it lists one after another, and the SHA-256 of all that.
type archiveHeader struct {
	Format  string `json:"format"`
	Version uint32 `json:"version"`
	// Applied is an index that the state has reached. It may have gone further.
	Applied uint64        `json:"applied"`
	Files   []archiveFile `json:"files"`
}

type archiveFile struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

const (
	archiveFormat         = "ledgerd-state"
	archiveVersion        = 1
	maxArchiveHeaderBytes = 16 << 20
)

// Archive reads a copy of the state. It must be closed.
type Archive struct {
	// Size is the length of the whole stream.
	Size int64

	fs   vfs.FS
	dir  string
	part io.Reader
	open vfs.File
	left []archiveFile
	// sum is nil once the checksum itself is being read.
	sum hash.Hash
}

// newArchive takes over dir.
func newArchive(fsys vfs.FS, dir string, applied uint64) (*Archive, error) {
	names, err := fsys.List(dir)
	if err != nil {
		return nil, err
	}
	a := &Archive{fs: fsys, dir: dir, sum: sha256.New(), Size: sha256.Size}
	for _, name := range names {
		info, err := fsys.Stat(fsys.PathJoin(dir, name))
		if err != nil {
			return nil, err
		}
		a.left = append(a.left, archiveFile{name, info.Size()})
		a.Size += info.Size()
	}
	header, err := json.Marshal(archiveHeader{archiveFormat, archiveVersion, applied, a.left})
	a.part = bytes.NewReader(append(header, '\n'))
	a.Size += int64(len(header)) + 1
	return a, err
}

func (a *Archive) Read(p []byte) (int, error) {
	for {
		n, err := a.part.Read(p)
		if a.sum == nil {
			return n, err
		}
		a.sum.Write(p[:n])
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		if err := a.nextPart(); err != nil || n > 0 {
			return n, err
		}
	}
}

func (a *Archive) nextPart() (err error) {
	a.closeFile()
	if len(a.left) == 0 {
		a.part, a.sum = bytes.NewReader(a.sum.Sum(nil)), nil
		return nil
	}
	file, err := a.fs.Open(a.fs.PathJoin(a.dir, a.left[0].Name))
	if err != nil {
		return err
	}
	a.open, a.part, a.left = file, file, a.left[1:]
	return nil
}

func (a *Archive) closeFile() {
	if a.open != nil {
		a.open.Close()
		a.open = nil
	}
}

// Close removes the copy.
func (a *Archive) Close() error {
	a.closeFile()
	return a.fs.RemoveAll(a.dir)
}

// unpack writes an archive's files into a new folder and syncs them. It returns the index that the
// state must have reached.
func unpack(fsys vfs.FS, dir string, archive io.Reader) (uint64, error) {
	in, sum := bufio.NewReaderSize(archive, maxArchiveHeaderBytes), sha256.New()
	header, err := readArchiveHeader(in, sum)
	if err != nil {
		return 0, err
	}
	if err := fsys.MkdirAll(dir, 0o700); err != nil {
		return 0, err
	}
	for _, f := range header.Files {
		if err := unpackFile(fsys, fsys.PathJoin(dir, f.Name), io.TeeReader(in, sum), f.Size); err != nil {
			return 0, err
		}
	}
	trailer, err := io.ReadAll(io.LimitReader(in, sha256.Size+1))
	if err != nil {
		return 0, err
	}
	if !bytes.Equal(trailer, sum.Sum(nil)) {
		return 0, errors.New("the copy is damaged: its checksum does not match")
	}
	return header.Applied, syncDir(fsys, dir)
}

func readArchiveHeader(in *bufio.Reader, sum hash.Hash) (h archiveHeader, err error) {
	line, _ := in.ReadSlice('\n') // without a whole line there is no header, whatever the cause
	sum.Write(line)
	err = json.Unmarshal(line, &h)
	switch {
	case h.Format == archiveFormat && h.Version > archiveVersion:
		return h, fmt.Errorf("the copy has version %d and this build reads up to %d: %w", h.Version, archiveVersion, ErrNewer)
	case err != nil || h.Format != archiveFormat:
		return h, errors.New("this is not a ledgerd backup, or its first line is damaged")
	}
	for _, f := range h.Files {
		if !fs.ValidPath(f.Name) || path.Base(f.Name) != f.Name || f.Size < 0 {
			return h, fmt.Errorf("the copy is damaged: it lists the file %q of %d bytes", f.Name, f.Size)
		}
	}
	return h, nil
}

func unpackFile(fsys vfs.FS, name string, from io.Reader, size int64) error {
	file, err := fsys.Create(name, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if _, err = io.CopyN(file, from, size); errors.Is(err, io.EOF) {
		err = errors.New("the copy is cut short")
	}
	return errors.Join(err, file.Sync(), file.Close())
}

func syncDir(fsys vfs.FS, dir string) error {
	d, err := fsys.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
