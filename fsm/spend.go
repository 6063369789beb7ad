package fsm

import (
	"fmt"
	"time"

	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/fsm/internal/replay"
)

// consume and authorize are the only ways into a receiver's slot of the replay set.

func (s *step) consume(c command) (Result, error) {
	spend := parseSpend(c.prefix)
	receiver, err := s.admin.inSlot(spend.Slot)
	if err != nil {
		return Result{}, err
	}
	result, fresh := s.judge(receiver, spend)
	if fresh {
		s.keep(receiver, spend, 0)
	}
	return result, nil
}

func (s *step) authorize(c command) (Result, error) {
	spend := parseSpend(c.prefix)
	receiver, err := s.admin.inSlot(spend.Slot)
	if err != nil {
		return Result{}, err
	}
	r, err := c.record()
	if err != nil {
		return Result{}, err
	}
	result, fresh := s.judge(receiver, spend)
	if fresh {
		r.Kind = audit.KindAuthorized
		result, err = s.append(r)
		s.keep(receiver, spend, result.Position)
		return result, err
	}
	if result.Code == Done || result.Reason == envelope.Replayed {
		if result.Taint, err = s.taint(r.Subject); err != nil {
			return Result{}, err
		}
	}
	if result.Code == Refused {
		r.Reason = string(result.Reason)
		err = s.noteRefusal(spend.Slot, r)
	}
	return result, err
}

// judge decides in this order: own attempt, time, fence, replay, capacity. If the key is fresh,
// the caller must keep it.
func (s *step) judge(r *Receiver, spend Spend) (result Result, fresh bool) {
	won, spent := s.replay.Get(spend.Key)
	own := spent && spend.Tag != 0 && spend.Tag == won.Tag
	result = s.judgeTime(r, spend)
	if spent && result.Code == Done {
		// A twin with a later expiry would otherwise outlive the key, and win.
		if expiry := r.keepUntil(spend); expiry > won.Expiry {
			won.Expiry = expiry
			s.replay.Put(r.Slot, spend.Key, won)
		}
	}
	switch fenced := s.admin.Fence.stops(spend); {
	case own:
		return Result{Code: Done, Position: won.Position}, false
	case result.Code != Done:
		return result, false
	case fenced != "":
		return refused(envelope.Fenced, fenced), false
	case spent:
		result = refused(envelope.Replayed, "it has been used already")
		result.Position = won.Position
		return result, false
	case s.full(r.Slot):
		return failed(Full, "receiver %q is at its capacity of %d live keys; wait for keys to expire or raise its capacity",
			r.Recipient, r.Capacity), false
	}
	return result, true
}

func (s *step) judgeTime(r *Receiver, spend Spend) Result {
	if s.admin.Suspended {
		return failed(Suspended, "the ledger was restored, and consumes nothing until an admin runs ledgerctl resume")
	}
	if !s.stamp.Agreed {
		return Result{Code: NoTime}
	}
	now := s.stamp.Time
	if reason := envelope.CheckTime(spend.IssuedAt, spend.ValidUntil, now, r.MaxLifetime); reason != "" {
		return refused(reason, envelope.ExplainTime(reason, spend.IssuedAt, spend.ValidUntil, now, r.MaxLifetime))
	}
	if floor := s.replay.Summary(r.Slot).Floor; spend.ValidUntil.UnixMicro() <= floor {
		return refused(envelope.Expired, fmt.Sprintf(
			"it expires at %s, and the ledger has forgotten this receiver's keys through %s; ledger time has gone back to %s",
			timeText(spend.ValidUntil), timeText(time.UnixMicro(floor)), timeText(now)))
	}
	return Result{Code: Done}
}

func (s *step) keep(r *Receiver, spend Spend, position uint64) {
	s.progress.Wins.add(s.progress.StampMicros)
	s.replay.Put(r.Slot, spend.Key, replay.Entry{Expiry: r.keepUntil(spend), Position: position, Tag: spend.Tag})
}

// keepUntil gives an Agent Guild key one more lifetime, since that issuer hands out one
// authorization again with a new expiry.
func (r *Receiver) keepUntil(spend Spend) int64 {
	if r.Profile == envelope.AgentGuild {
		return spend.ValidUntil.Add(r.MaxLifetime).UnixMicro()
	}
	return spend.ValidUntil.UnixMicro()
}

func refused(reason envelope.Reason, detail string) Result {
	return Result{Code: Refused, Reason: reason, Detail: detail}
}

func timeText(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
