package fold

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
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

func TestOnlyFullGroupsGoOutBeyondTheUsualNumber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		groups, release := make(chan []int, 10), make(chan struct{})
		q := New(Limits{InFlight: 1, BacklogInFlight: 3, GroupItems: 2, GroupBytes: 100, WaitingBytes: 100}, func(group []int) {
			groups <- group
			<-release
		})
		expect := func(want ...int) {
			t.Helper()
			var got []int
			if synctest.Wait(); len(groups) > 0 {
				got = <-groups
			}
			if !slices.Equal(got, want) || len(groups) > 0 {
				t.Fatalf("%v went out, and %d groups more; want %v", got, len(groups), want)
			}
		}
		for item, want := range [][]int{{0}, nil, {1, 2}, nil, {3, 4}, nil, nil, nil} {
			if err := q.Add(item, 1); err != nil {
				t.Fatal(err)
			}
			expect(want...)
		}
		for _, want := range [][]int{{5, 6}, nil, nil, {7}, nil} {
			release <- struct{}{}
			expect(want...)
		}
	})
}
