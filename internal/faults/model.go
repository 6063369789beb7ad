package faults

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"

	"github.com/replay-ledger/ledgerd/envelope"
)

// The model is the ledger as one ticket sees it. Tickets share nothing, so each has a history of its own.

type ticketState struct {
	// winner numbers the attempt that spent the ticket, or is 0.
	winner int
	// position is the winning record's, once an answer has named it.
	position uint64
	// notes has a bit for each derived record about the ticket's message.
	notes uint8
}

// operation is a call together with its answer.
type operation interface {
	// step reports whether a ledger in that state could have answered so, and the state it leaves.
	step(ticketState) (bool, ticketState)
}

type spendOp struct {
	attempt int
	// unanswered calls may take effect at any later time, or never.
	unanswered bool
	verdict
	// mayHaveExpired and mayBeForgotten say how far the clocks had ever got when the answer came.
	mayHaveExpired, mayBeForgotten bool
}

func (op spendOp) step(s ticketState) (bool, ticketState) {
	if op.unanswered || op.won() {
		s.winner = cmp.Or(s.winner, op.attempt)
	}
	own := s.winner == op.attempt
	switch {
	case op.unanswered:
		return true, s
	case op.won():
		ok := own && s.learn(op.position)
		return ok, s
	case op.reason == envelope.Replayed:
		ok := s.winner != 0 && !own && s.learn(op.position)
		return ok, s
	case op.reason == envelope.Expired:
		return op.mayHaveExpired && (!own || op.mayBeForgotten), s
	}
	// Ledger time is behind the issuer's after the clocks step back, and for a moment after they step ahead.
	return (op.reason == envelope.NotYetValid || op.reason == envelope.LifetimeTooLong) && !own, s
}

func (s *ticketState) learn(position uint64) bool {
	s.position = cmp.Or(s.position, position)
	return position == 0 || position == s.position
}

type noteOp struct{ note uint8 }

func (op noteOp) step(s ticketState) (bool, ticketState) {
	s.notes |= op.note
	return true, s
}

type readOp struct {
	// authorized has the positions of the message's authorized records.
	authorized []uint64
	notes      uint8
	// repeated is set if a note has more than one record.
	repeated bool
}

func (op readOp) step(s ticketState) (bool, ticketState) {
	if op.repeated || op.notes != s.notes {
		return false, s
	}
	if s.winner == 0 {
		return len(op.authorized) == 0, s
	}
	ok := len(op.authorized) == 1 && s.learn(op.authorized[0])
	return ok, s
}

var ticketModel = porcupine.Model{
	Init: func() any { return ticketState{} },
	Step: func(state, op, _ any) (bool, any) { return op.(operation).step(state.(ticketState)) },
}

// never is when an unanswered call returns.
const never = math.MaxInt64

func describeHistory(history []porcupine.Operation) string {
	var text strings.Builder
	for _, op := range slices.SortedFunc(slices.Values(history), func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) }) {
		returned := "never"
		if op.Return != never {
			returned = fmt.Sprintf("%.4fs", float64(op.Return)/1e9)
		}
		fmt.Fprintf(&text, "\n  %.4fs to %s, %v: %T%+[4]v", float64(op.Call)/1e9, returned, op.Metadata, op.Input)
	}
	return text.String()
}
