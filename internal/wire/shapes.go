package wire

import (
	"bytes"
	"hash/maphash"
	"sync/atomic"
)

// maxShapeBytes bounds an outline that is remembered, and so all of them to a few mebibytes.
const maxShapeBytes = 2 << 10

// A shape is an outline with its canonical form. Messages from one program mostly differ only in
// their values, and so share a few outlines. Each has one slot, which it takes from any other.
type shape struct{ outline, canonical []byte }

var (
	shapes    [1024]atomic.Pointer[shape]
	shapeSeed = maphash.MakeSeed()
)

// transformShape is transform for an outline that may have been seen before. The result is
// shared, and must not be changed.
func transformShape(outline []byte) ([]byte, error) {
	if len(outline) > maxShapeBytes {
		return transform(outline)
	}
	slot := &shapes[maphash.Bytes(shapeSeed, outline)%uint64(len(shapes))]
	if known := slot.Load(); known != nil && bytes.Equal(known.outline, outline) {
		return known.canonical, nil
	}
	canonical, err := transform(outline)
	if err == nil {
		slot.Store(&shape{bytes.Clone(outline), canonical})
	}
	return canonical, err
}
