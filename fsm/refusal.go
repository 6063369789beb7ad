package fsm

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/fsm/internal/store"
)

// Anyone who has seen one envelope can replay it without end, so a receiver gets only this many
// refused records in a minute of ledger time, and a count of the rest.
const refusedRecordsPerMinute = 600

// refusalWindow counts one receiver's refusals.
type refusalWindow struct {
	Minute     int64
	Recorded   uint64
	Suppressed uint64
}

type refusalWindows map[uint32]refusalWindow

func refusalKey(slot uint32) []byte {
	return binary.BigEndian.AppendUint32([]byte{store.PrefixMachine, 'r'}, slot)
}

func loadRefusals(db pebble.Reader) (refusalWindows, error) {
	windows := refusalWindows{}
	return windows, store.Scan(db, refusalKey(0), refusalKey(1<<32-1), func(key, value []byte) (bool, error) {
		var w refusalWindow
		if _, err := binary.Decode(value, binary.BigEndian, &w); err != nil || len(key) != 6 {
			return false, fmt.Errorf("refusal count %x has %d bytes", key, len(value))
		}
		windows[binary.BigEndian.Uint32(key[2:])] = w
		return true, nil
	})
}

func (s *step) refuse(c command) (Result, error) {
	r, err := c.record()
	if err != nil {
		return Result{}, err
	}
	return Result{Code: Done}, s.noteRefusal(binary.BigEndian.Uint32(c.prefix), r)
}

func (s *step) noteRefusal(slot uint32, r *ledgerv1.Record) (err error) {
	w := s.refusals[slot]
	if minute := s.minute(); minute != w.Minute {
		w.Minute, w.Recorded = minute, 0
	}
	if w.Recorded < refusedRecordsPerMinute {
		r.Kind, r.Envelope, r.Labels, r.Suppressed = audit.KindRefused, "", nil, w.Suppressed
		w.Recorded, w.Suppressed = w.Recorded+1, 0
		_, err = s.append(r)
	} else {
		w.Suppressed++
	}
	s.refusals[slot] = w
	if !slices.Contains(s.refusedSlots, slot) {
		s.refusedSlots = append(s.refusedSlots, slot)
	}
	return err
}

// reportSuppressed writes the counts that no later refusal came to carry.
func (s *step) reportSuppressed() error {
	for _, slot := range slices.Sorted(maps.Keys(s.refusals)) {
		if w := s.refusals[slot]; w.Suppressed > 0 && w.Minute != s.minute() {
			r := &ledgerv1.Record{Principal: systemPrincipal, Recipient: s.admin.Slots[slot-1].Recipient, Reason: "suppressed"}
			if err := s.noteRefusal(slot, r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *step) minute() int64 { return s.stamp.Time.Unix() / 60 }

func (s *step) flushRefusals() error {
	for _, slot := range s.refusedSlots {
		if err := s.setFixed(refusalKey(slot), s.refusals[slot]); err != nil {
			return err
		}
	}
	return nil
}
