package drive

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

// Each power of two has 128 buckets, so a quantile is within 1% of the truth.
const subBits = 7

// Histogram counts latencies in constant memory. It is safe for concurrent use.
type Histogram struct {
	buckets [(64 - subBits) << subBits]atomic.Uint64
}

// Add counts one latency.
func (h *Histogram) Add(d time.Duration) {
	ns := uint64(max(d, 0))
	shift := max(bits.Len64(ns)-subBits-1, 0)
	h.buckets[shift<<subBits+int(ns>>shift)].Add(1)
}

// Count is how many latencies were added.
func (h *Histogram) Count() (n uint64) {
	for i := range h.buckets {
		n += h.buckets[i].Load()
	}
	return n
}

// Quantile returns the latency that the share q of calls did not exceed, rounded up to its
// bucket's end. It is 0 if there were none.
func (h *Histogram) Quantile(q float64) time.Duration {
	rank := max(uint64(math.Ceil(q*float64(h.Count()))), 1)
	var seen uint64
	for i := range h.buckets {
		if seen += h.buckets[i].Load(); seen >= rank {
			shift := max(i>>subBits-1, 0)
			return time.Duration(uint64(i-shift<<subBits+1)<<shift - 1)
		}
	}
	return 0
}
