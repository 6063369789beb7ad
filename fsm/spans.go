package fsm

import (
	"cmp"
	"slices"
)

const maxSpans = 16

// span is a stretch of ledger time, in Unix microseconds. Both ends are included.
type span struct{ From, To int64 }

// spans covers every stamp that was added, in a fixed size. It also covers some of the gaps between
// them: those that are shortest for their age, so that a recent clock leap stays a gap.
type spans struct {
	Count uint8
	// Sorted has room for one more during add.
	Sorted [maxSpans + 1]span
}

func (s *spans) all() []span { return s.Sorted[:s.Count] }

func (s *spans) add(stamp int64) {
	list := s.all()
	i, _ := slices.BinarySearchFunc(list, stamp, func(s span, stamp int64) int { return cmp.Compare(s.To, stamp) })
	if i < len(list) && list[i].From <= stamp {
		return
	}
	if list = slices.Insert(list, i, span{stamp, stamp}); len(list) > maxSpans {
		list = closeOneGap(list, stamp)
	}
	s.Count = uint8(len(list))
}

func closeOneGap(list []span, now int64) []span {
	least, mostAges := 0, int64(-1)
	for i, before := range list[:len(list)-1] {
		age := max(now-before.To, before.To-now)
		if ages := age / (list[i+1].From - before.To); ages > mostAges {
			least, mostAges = i, ages
		}
	}
	list[least].To = list[least+1].To
	return slices.Delete(list, least+1, least+2)
}
