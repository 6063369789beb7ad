package fsm

import (
	"fmt"
	"time"

	"github.com/replay-ledger/ledgerd/internal/limit"
)

// fenceMargin covers an envelope that an issuer's fast clock dated after the fence was set.
const fenceMargin = 2 * limit.ClockSkew

// Fence refuses whatever might have been spent before keys were lost. The zero Fence stops nothing.
type Fence struct {
	// IssuedThrough bounds the issue time of what is refused.
	IssuedThrough time.Time `json:"issuedThrough"`
	// ExpiringThrough bounds the expiry of what is refused, when its issue time is not known.
	ExpiringThrough time.Time `json:"expiringThrough"`
}

// SetFence asks for a fence at the current ledger time.
type SetFence struct {
	// OperatorTime must agree with ledger time: a fence set on a slow clock would leave a gap.
	OperatorTime time.Time `json:"operatorTime"`
	// LongestLifetime counts if it is longer than any that the ledger remembers.
	LongestLifetime time.Duration `json:"longestLifetime"`
}

func (f Fence) stops(spend Spend) bool {
	switch {
	case f.IssuedThrough.IsZero():
		return false
	case spend.IssuedAt.IsZero():
		return !spend.ValidUntil.After(f.ExpiringThrough)
	}
	return !spend.IssuedAt.After(f.IssuedThrough)
}

func (f Fence) explain(spend Spend) string {
	if spend.IssuedAt.IsZero() {
		return fmt.Sprintf("the ledger may have lost keys, so without issuedAt it refuses all that expires by %s",
			timeText(f.ExpiringThrough))
	}
	return fmt.Sprintf("the ledger may have lost keys, so it refuses all that was issued by %s; get a new envelope after that",
		timeText(f.IssuedThrough))
}

func (e *edit) checkFence(set *SetFence) Result {
	if !e.stamp.Agreed {
		return Result{Code: NoTime}
	}
	if set.OperatorTime.Sub(e.stamp.Time).Abs() > limit.ClockSkew {
		return failed(Invalid, "your clock says %s and the ledger's says %s; correct the wrong one first",
			timeText(set.OperatorTime), timeText(e.stamp.Time))
	}
	return Result{Code: Done}
}

func (e *edit) setFence(set *SetFence) Result {
	if result := e.checkFence(set); result.Code != Done {
		return result
	}
	e.next.LongestLifetime = max(e.next.LongestLifetime, set.LongestLifetime)
	issued := e.stamp.Time.Add(fenceMargin).UTC()
	e.next.Fence = Fence{IssuedThrough: issued, ExpiringThrough: issued.Add(e.next.LongestLifetime)}
	// The fence takes over from floors that a clock leap left in the future, for all that was issued
	// by now. An envelope that an issuer dated within the leap is stopped only until its date comes.
	e.replay.LowerFloors(e.stamp.Time.UnixMicro())
	return e.done("fence", "issued_through", timeText(issued), "expiring_through", timeText(e.next.Fence.ExpiringThrough))
}
