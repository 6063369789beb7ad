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
	// ForgottenThrough is the highest floor that any fence has found.
	ForgottenThrough time.Time `json:"forgottenThrough"`
	// Leaps are in order of time.
	Leaps []Leap `json:"leaps,omitempty"`
}

// Leap bounds the keys that were spent, and then forgotten, while the clocks were ahead. Their
// envelopes are dated after the fence, and would be good again when that date really comes.
type Leap struct {
	IssuedThrough   time.Time `json:"issuedThrough"`
	ExpiringAfter   time.Time `json:"expiringAfter"`
	ExpiringThrough time.Time `json:"expiringThrough"`
}

// SetFence asks for a fence at the current ledger time.
type SetFence struct {
	// OperatorTime must agree with ledger time: a fence set on a slow clock would leave a gap.
	OperatorTime time.Time `json:"operatorTime"`
	// LongestLifetime counts if it is longer than any that the ledger remembers.
	LongestLifetime time.Duration `json:"longestLifetime"`
}

// stops says why the fence refuses a spend, or nothing if it does not.
func (f *Fence) stops(spend Spend) string {
	switch {
	case f.IssuedThrough.IsZero():
		return ""
	case spend.IssuedAt.IsZero() && !spend.ValidUntil.After(f.ExpiringThrough):
		return fmt.Sprintf("the ledger may have lost keys, so without issuedAt it refuses all that expires by %s",
			timeText(f.ExpiringThrough))
	case !spend.IssuedAt.IsZero() && !spend.IssuedAt.After(f.IssuedThrough):
		return fmt.Sprintf("the ledger may have lost keys, so it refuses all that was issued by %s; get a new envelope after that",
			timeText(f.IssuedThrough))
	}
	for _, leap := range f.Leaps {
		if spend.ValidUntil.After(leap.ExpiringAfter) && !spend.ValidUntil.After(leap.ExpiringThrough) && !spend.IssuedAt.After(leap.IssuedThrough) {
			return fmt.Sprintf("keys that expire between %s and %s were spent and forgotten while the clocks were ahead; get a new envelope after that",
				timeText(leap.ExpiringAfter), timeText(leap.ExpiringThrough))
		}
	}
	return ""
}

// addLeaps covers what was won at stamps that are still to come, and may have been forgotten.
func (f *Fence) addLeaps(wins []span, longest time.Duration) {
	for _, won := range wins {
		leap := Leap{IssuedThrough: time.UnixMicro(won.To).Add(limit.ClockSkew).UTC(), ExpiringAfter: time.UnixMicro(won.From).UTC()}
		leap.ExpiringThrough = leap.IssuedThrough.Add(longest)
		if leap.ExpiringThrough.After(f.ForgottenThrough) {
			leap.ExpiringThrough = f.ForgottenThrough
		}
		if leap.IssuedThrough.After(f.IssuedThrough) && leap.ExpiringThrough.After(leap.ExpiringAfter) {
			f.Leaps = append(f.Leaps, leap)
		}
	}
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
	// The fence takes over from floors that a clock leap left in the future.
	forgotten := max(e.replay.LowerFloors(e.stamp.Time.UnixMicro()), e.next.Fence.ForgottenThrough.UnixMicro())
	e.next.Fence = Fence{IssuedThrough: issued, ExpiringThrough: issued.Add(e.next.LongestLifetime), ForgottenThrough: time.UnixMicro(forgotten).UTC()}
	e.next.Fence.addLeaps(e.progress.Wins.all(), e.next.LongestLifetime)
	return e.done("fence", "issued_through", timeText(issued), "expiring_through", timeText(e.next.Fence.ExpiringThrough))
}
