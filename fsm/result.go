package fsm

import (
	"fmt"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/fsm/internal/provenance"
)

// Code says how a command ended. Only Done changes anything but the record of refusals.
type Code uint8

// The codes travel between nodes, so new ones go at the end.
const (
	// Done: the key is this attempt's, the record is written, or the change is made.
	Done Code = iota + 1
	// Refused: see Result.Reason.
	Refused
	// Stale: policy or tokens have changed since the request was checked. Check it again.
	Stale
	// NoTime: the voters' clocks do not agree.
	NoTime
	// Suspended: the ledger was restored and has not been resumed.
	Suspended
	// Full: the receiver is at capacity.
	Full
	// Invalid, NotFound and Exists refuse a Change.
	Invalid
	NotFound
	Exists
)

// Taint is a subject's effective labels, and how far they can be trusted.
type Taint = provenance.Taint

// Result is the outcome of one command.
type Result struct {
	Code   Code
	Reason envelope.Reason
	// Detail explains any code but Done in words.
	Detail string
	// Position is that of the record written, or of the one that won. For a Change it is the
	// revision that the change left.
	Position uint64
	// Taint is set for an authorized, replayed or derived subject.
	Taint *Taint
}

func failed(code Code, format string, args ...any) Result {
	return Result{Code: code, Detail: fmt.Sprintf(format, args...)}
}
