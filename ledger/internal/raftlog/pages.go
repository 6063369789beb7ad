package raftlog

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"os"
)

// The layout of a bolt file. Numbers are in the machine's byte order.
const (
	// Each page begins with a header.
	pageFlagsAt     = 8
	pageCountAt     = 10
	pageOverflowAt  = 12
	pageHeaderBytes = 16

	// Pages 0 and 1 are meta pages, with these fields after the header.
	metaPageSizeAt    = 8
	metaRootAt        = 16
	metaPageCountAt   = 40
	metaTransactionAt = 48
	metaChecksumAt    = 56

	// The other pages hold elements. A branch's is: key offset(4) key size(4) child page(8). A
	// leaf's is: flags(4) key offset(4) key size(4) value size(4).
	elementBytes = 16
	branchPage   = 1
	leafPage     = 2
	// The value of a leaf element with this flag is a bucket: root page(8) sequence(8), and then
	// the page itself if the root is 0.
	bucketElement     = 1
	bucketHeaderBytes = 16
)

var native = binary.NativeEndian

// verifyPages checks the file's structure, which bolt trusts. When the newer meta page is bad, bolt
// silently falls back on the older, and so loses the last transaction. A bad page further in makes
// it loop, crash in a goroutine of its own, or reuse pages that are in use.
//
// It panics on an offset that leads out of its page.
func verifyPages(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	f := boltFile{file: file}
	var newest, root, pages uint64
	for id := range uint64(2) {
		var meta [metaChecksumAt + 8]byte
		if _, err := file.ReadAt(meta[:], int64(id*f.pageBytes+pageHeaderBytes)); err != nil {
			return fmt.Errorf("meta page %d of %s: %w", id, VoteFile, err)
		}
		sum := fnv.New64a()
		sum.Write(meta[:metaChecksumAt])
		if sum.Sum64() != native.Uint64(meta[metaChecksumAt:]) {
			return fmt.Errorf("meta page %d of %s fails its checksum", id, VoteFile)
		}
		f.pageBytes = uint64(native.Uint32(meta[metaPageSizeAt:]))
		if transaction := native.Uint64(meta[metaTransactionAt:]); transaction >= newest {
			newest, root, pages = transaction, native.Uint64(meta[metaRootAt:]), native.Uint64(meta[metaPageCountAt:])
		}
	}
	if need := int64(pages * f.pageBytes); info.Size() < need {
		return fmt.Errorf("%s has %d bytes, and should have at least %d", VoteFile, info.Size(), need)
	}
	f.used = make([]bool, pages)
	f.used[0], f.used[1] = true, true
	return f.verifyTree(root, nil, nil)
}

type boltFile struct {
	file      *os.File
	pageBytes uint64
	used      []bool
}

// claim reads a page with its overflow. No page may be reached twice.
func (f *boltFile) claim(id uint64) ([]byte, error) {
	bad := fmt.Errorf("page %d of %s is out of place", id, VoteFile)
	var header [pageHeaderBytes]byte
	if _, err := f.file.ReadAt(header[:], int64(id*f.pageBytes)); err != nil || native.Uint64(header[:]) != id {
		return nil, bad
	}
	span := 1 + uint64(native.Uint32(header[pageOverflowAt:]))
	for i := id; i < id+span; i++ {
		if i >= uint64(len(f.used)) || f.used[i] {
			return nil, bad
		}
		f.used[i] = true
	}
	page := make([]byte, span*f.pageBytes)
	_, err := f.file.ReadAt(page, int64(id*f.pageBytes))
	return page, err
}

// verifyTree checks that the keys under a page rise, from least to before limit. Nil is no bound.
func (f *boltFile) verifyTree(id uint64, least, limit []byte) error {
	page, err := f.claim(id)
	if err != nil {
		return err
	}
	return f.verifyPage(id, page, least, limit)
}

func (f *boltFile) verifyPage(id uint64, page, least, limit []byte) error {
	kind, count := native.Uint16(page[pageFlagsAt:]), int(native.Uint16(page[pageCountAt:]))
	if kind != leafPage && (kind != branchPage || count == 0) {
		return fmt.Errorf("page %d of %s is of no known kind", id, VoteFile)
	}
	// From the last element back, since each key is the limit of the element before it.
	for i := count - 1; i >= 0; i-- {
		element := page[pageHeaderBytes+i*elementBytes:]
		fields := element
		if kind == leafPage {
			fields = element[4:]
		}
		body, keyBytes := element[native.Uint32(fields):], native.Uint32(fields[4:])
		key := body[:keyBytes]
		if len(key) == 0 || bytes.Compare(key, least) < 0 || limit != nil && bytes.Compare(key, limit) >= 0 {
			return fmt.Errorf("the keys in page %d of %s are out of order", id, VoteFile)
		}
		var err error
		if kind == branchPage {
			err = f.verifyTree(native.Uint64(fields[8:]), key, limit)
		} else if value := body[keyBytes:][:native.Uint32(fields[8:])]; native.Uint32(element)&bucketElement != 0 {
			err = f.verifyBucket(id, value)
		}
		if err != nil {
			return err
		}
		limit = key
	}
	return nil
}

func (f *boltFile) verifyBucket(in uint64, value []byte) error {
	if root := native.Uint64(value); root != 0 {
		return f.verifyTree(root, nil, nil)
	}
	return f.verifyPage(in, value[bucketHeaderBytes:len(value):len(value)], nil, nil)
}
