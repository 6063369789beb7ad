// Package fold is group commit without timers: whatever arrives while earlier groups are in flight
// goes out together in the next, and an item that arrives alone goes out at once.
package fold

import (
	"errors"
	"runtime"
	"sync"
)

// ErrFull says that the queue is at its bound.
var ErrFull = errors.New("too many calls are waiting")

// Limits bounds a Queue.
type Limits struct {
	// InFlight is how many groups may be running at once.
	InFlight int
	// BacklogInFlight raises InFlight while enough items wait to fill a group.
	BacklogInFlight int
	// GroupItems and GroupBytes bound a group. An item larger than GroupBytes goes alone.
	GroupItems, GroupBytes int
	// WaitingBytes bounds the items that wait.
	WaitingBytes int
}

// Queue folds items into groups. It has no goroutine while it is idle.
type Queue[T any] struct {
	limits Limits
	run    func([]T)

	mu      sync.Mutex
	waiting []T
	sizes   []int
	bytes   int
	workers int
	// taking counts the workers that are about to take a group. While there is one, starting
	// another would only split that group in two.
	taking int
}

// New returns a queue that hands its groups to run.
func New[T any](limits Limits, run func([]T)) *Queue[T] {
	return &Queue[T]{limits: limits, run: run}
}

// Add queues an item of the given size in bytes.
func (q *Queue[T]) Add(item T, size int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bytes > 0 && q.bytes+size > q.limits.WaitingBytes {
		return ErrFull
	}
	q.waiting, q.sizes, q.bytes = append(q.waiting, item), append(q.sizes, size), q.bytes+size
	q.wake()
	return nil
}

// allowed is how many workers there may be now.
func (q *Queue[T]) allowed() int {
	if len(q.waiting) >= q.limits.GroupItems {
		return max(q.limits.InFlight, q.limits.BacklogInFlight)
	}
	return q.limits.InFlight
}

func (q *Queue[T]) wake() {
	if len(q.waiting) > 0 && q.taking == 0 && q.workers < q.allowed() {
		q.workers++
		q.taking++
		go q.work()
	}
}

func (q *Queue[T]) work() {
	for {
		// Callers that are ready to run, such as those that the last group woke, get to queue first.
		runtime.Gosched()
		group := q.take()
		if len(group) == 0 {
			return
		}
		q.run(group)
		q.mu.Lock()
		q.taking++
		q.mu.Unlock()
	}
}

// take returns the next group. When there is none for it, the worker is counted out.
func (q *Queue[T]) take() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.taking--
	n, bytes := 0, 0
	for n < min(len(q.waiting), q.limits.GroupItems) && (n == 0 || bytes+q.sizes[n] <= q.limits.GroupBytes) {
		bytes += q.sizes[n]
		n++
	}
	if n == 0 || q.workers > q.allowed() {
		q.workers--
		return nil
	}
	group := q.waiting[:n:n]
	q.waiting, q.sizes, q.bytes = q.waiting[n:], q.sizes[n:], q.bytes-bytes
	if len(q.waiting) == 0 {
		q.waiting = nil // or the array would keep the group's items alive
	}
	q.wake()
	return group
}
