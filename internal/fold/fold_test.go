package fold

import (
	"errors"
	"slices"
	"testing"
)

func TestWhatWaitsGoesOutTogetherWithinTheBounds(t *testing.T) {
	groups, release := make(chan []int), make(chan struct{})
	q := New(Limits{InFlight: 1, GroupItems: 3, GroupBytes: 10, WaitingBytes: 30}, func(group []int) {
		groups <- group
		<-release
	})
	add := func(sizes ...int) {
		for _, size := range sizes {
			if err := q.Add(size, size); err != nil {
				t.Fatal(err)
			}
		}
	}
	add(40)
	if got := <-groups; !slices.Equal(got, []int{40}) {
		t.Fatalf("a lone item went out as %v", got)
	}
	add(1, 2, 3, 4, 5, 12, 3)
	if err := q.Add(1, 1); !errors.Is(err, ErrFull) {
		t.Errorf("past the bound: %v", err)
	}
	close(release)
	for _, want := range [][]int{{1, 2, 3}, {4, 5}, {12}, {3}} {
		if got := <-groups; !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
