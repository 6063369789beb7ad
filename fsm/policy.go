package fsm

import (
	"slices"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

func (e *edit) setPolicy(file *policy.File, fenced bool) Result {
	compiled, err := policy.Compile(file)
	if err != nil {
		return failed(Invalid, "%v", err)
	}
	if result := e.checkProfiles(compiled); result.Code != Done && !fenced {
		return result
	}
	e.next.Policy, e.next.Slots = file, slices.Clone(e.next.Slots)
	known := make(map[string]*Slot, len(e.next.Slots))
	for i := range e.next.Slots {
		known[e.next.Slots[i].Recipient] = &e.next.Slots[i]
	}
	var added []Slot
	for _, r := range compiled.Receivers() {
		e.next.LongestLifetime = max(e.next.LongestLifetime, r.MaxLifetime)
		slot := Slot{Recipient: r.Recipient, External: r.Profile == envelope.External}
		if old := known[r.Recipient]; old != nil {
			*old = slot
		} else {
			added = append(added, slot)
		}
	}
	e.next.Slots = append(e.next.Slots, added...)
	text, err := e.next.indexPolicy(compiled)
	if err != nil {
		return failed(Invalid, "%v", err)
	}
	return e.revised("policy", "policy", text)
}

// checkProfiles refuses to move a receiver to or from the external profile while it has keys: the
// envelopes that they stand for would get new keys, and win again.
func (st *state) checkProfiles(compiled *policy.Policy) Result {
	for i, slot := range st.admin.Slots {
		r := compiled.Receiver(slot.Recipient)
		if r == nil || slot.External == (r.Profile == envelope.External) {
			continue
		}
		if live := st.replay.Summary(uint32(i + 1)).Live; live > 0 {
			return failed(Invalid, "receiver %q cannot move to or from the external profile while it has %d live keys; "+
				"stop its traffic and wait for them to expire", slot.Recipient, live)
		}
	}
	return Result{Code: Done}
}

// CheckPolicy says whether the replay set would now allow this policy.
func (m *Machine) CheckPolicy(compiled *policy.Policy) Result {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.checkProfiles(compiled)
}
