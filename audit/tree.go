package audit

import (
	"crypto/sha256"
	"iter"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// Tree is the right edge of an RFC 6962 Merkle tree: enough to extend it and to compute its root,
// in at most 64 hashes. The zero value is the empty tree.
type Tree struct {
	size uint64
	// peaks are the roots of the perfect subtrees, one for each set bit of size, largest first.
	peaks []tlog.Hash
}

// LoadTree returns the tree of the first size records.
func LoadTree(size uint64, hashes tlog.HashReader) (Tree, error) {
	peaks, err := readCover(0, size, hashes)
	return Tree{size, peaks}, err
}

// Size returns the number of leaves.
func (t *Tree) Size() uint64 { return t.size }

// Append adds a line as the next leaf. It appends to stored the hashes that the leaf completes, in
// the order of [tlog.StoredHashIndex].
func (t *Tree) Append(line []byte, stored []tlog.Hash) []tlog.Hash {
	return t.graft(0, tlog.RecordHash(line), stored)
}

// graft adds a perfect subtree of 2^level leaves. The size must be a multiple of that.
func (t *Tree) graft(level int, hash tlog.Hash, stored []tlog.Hash) []tlog.Hash {
	stored = append(stored, hash)
	for carry := t.size >> level; carry&1 == 1; carry >>= 1 {
		last := len(t.peaks) - 1
		hash, t.peaks = tlog.NodeHash(t.peaks[last], hash), t.peaks[:last]
		stored = append(stored, hash)
	}
	t.peaks = append(t.peaks, hash)
	t.size += 1 << level
	return stored
}

// skipTo grows the tree to size from the hashes that readCover gives, and reports whether they
// were as many as that takes.
func (t *Tree) skipTo(size uint64, hashes []tlog.Hash) bool {
	for level := range cover(t.size, size) {
		if len(hashes) == 0 {
			return false
		}
		t.graft(level, hashes[0], nil)
		hashes = hashes[1:]
	}
	return len(hashes) == 0
}

// Root returns the root hash.
func (t *Tree) Root() tlog.Hash {
	if t.size == 0 {
		return sha256.Sum256(nil)
	}
	root := t.peaks[len(t.peaks)-1]
	for _, peak := range slices.Backward(t.peaks[:len(t.peaks)-1]) {
		root = tlog.NodeHash(peak, root)
	}
	return root
}

// cover yields the level and first leaf of the fewest perfect subtrees that hold exactly the leaves
// [from, to), from left to right.
func cover(from, to uint64) iter.Seq2[int, uint64] {
	return func(yield func(int, uint64) bool) {
		for from < to {
			level := min(bits.TrailingZeros64(from), bits.Len64(to-from)-1)
			if !yield(level, from) {
				return
			}
			from += 1 << level
		}
	}
}

func readCover(from, to uint64, hashes tlog.HashReader) ([]tlog.Hash, error) {
	var indexes []int64
	for level, first := range cover(from, to) {
		indexes = append(indexes, tlog.StoredHashIndex(level, int64(first>>level)))
	}
	return hashes.ReadHashes(indexes)
}
