package replay

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

func TestTheTableMatchesAMapWhileItGrowsAndShrinks(t *testing.T) {
	const universe = 100_000
	keyOf := func(n int) (k Key) {
		binary.BigEndian.PutUint64(k[:], uint64(n))
		return k
	}
	var tab table
	tab.init(0)
	want, random := map[Key]Entry{}, rand.New(rand.NewPCG(1, 2))
	for _, putsInTen := range []int{9, 5, 0, 9, 1} {
		for range 4 * universe {
			k, e := keyOf(random.IntN(universe)), Entry{Expiry: 1 + random.Int64N(2), Position: random.Uint64()}
			old, had := want[k]
			if random.IntN(10) < putsInTen {
				if tab.put(k, e) == had {
					t.Fatalf("putting %x over %v", k, old)
				}
				if e.Expiry > old.Expiry {
					want[k] = e
				}
			} else if dropped := tab.drop(k, e.Expiry); dropped != (old.Expiry == e.Expiry) {
				t.Fatalf("dropping %x at %d, which is %v", k, e.Expiry, old)
			} else if dropped {
				delete(want, k)
			}
		}
		var fresh table
		fresh.init(uint64(len(want)))
		for n := range universe {
			k := keyOf(n)
			got, ok := tab.get(k)
			if e, has := want[k]; got != e || ok != has {
				t.Fatalf("%x is %v, want %v", k, got, e)
			} else if has {
				fresh.put(k, e)
			}
		}
		if fresh.sum != tab.sum {
			t.Fatal("the sum depends on how the keys came")
		}
	}
}
