package wire

import (
	"bytes"
	"slices"

	"github.com/replay-ledger/ledgerd/internal/limit"
)

// Names that package taint publishes and explains.
const (
	TaintKey          = "dataTaint"
	UntrustedExternal = "untrusted-external"
	PII               = "pii"
	Secret            = "secret"
	Unreadable        = "ledger:unreadable"
)

// Labels gathers dataTaint labels while a Reader walks a Message, Task, Artifact or event.
// This is the one rule for reading them.
//
// Names are matched without regard to case, as Go's encoding/json matches them, and every match
// counts: whichever spelling a receiver's decoder prefers, its labels are here.
type Labels struct {
	// others holds the first labels in sorted order, at most one more than fit on a record,
	// so that neither memory nor the result depends on how a flood of labels is arranged.
	others []string
	// kept has a bit for each of alwaysKept, which no flood may push out.
	kept uint8
}

var alwaysKept = [...]string{Unreadable, PII, Secret, UntrustedExternal}

// nested names the members that lead to more objects with metadata. A2A 0.3 over REST says
// "content" for "parts"; the last five are the wrappers of responses and stream events.
var nested = [...]string{
	"parts", "content", "status", "message", "artifacts", "history",
	"update", "task", "artifact", "statusUpdate", "artifactUpdate",
}

// IsTaintKey reports whether a metadata entry of this name is read for labels.
func IsTaintKey(name []byte) bool { return folds(name, TaintKey) }

func folds(name []byte, to string) bool { return bytes.EqualFold(name, []byte(to)) }

// Object reads a value that may carry metadata, or a list of them.
func (l *Labels) Object(r *Reader) {
	if r.Kind() == '[' {
		for r.Enter('['); r.More(); {
			l.Object(r)
		}
	} else if r.Enter('{') {
		for r.More() {
			l.Member(r, r.Name())
		}
	}
}

// Member reads the value of one member of such an object.
func (l *Labels) Member(r *Reader, name []byte) {
	switch {
	case slices.ContainsFunc(nested[:], func(to string) bool { return folds(name, to) }):
		l.Object(r)
	case !folds(name, "metadata"), r.Kind() == 'n':
		r.Skip()
	case r.Enter('{'):
		for r.More() {
			l.Entry(r, r.Name())
		}
	default:
		l.MarkUnreadable()
	}
}

// Entry reads the value of one entry of a metadata object.
func (l *Labels) Entry(r *Reader, name []byte) {
	if !IsTaintKey(name) {
		r.Skip()
		return
	}
	if r.Kind() != '{' {
		l.MarkUnreadable()
		l.list(r)
		return
	}
	hasList := false
	for r.Enter('{'); r.More(); {
		if folds(r.Name(), "labels") {
			hasList = true
			l.list(r)
		} else {
			r.Skip()
		}
	}
	if !hasList {
		l.MarkUnreadable()
	}
}

// Taint reads a text that holds a dataTaint value alone.
func (l *Labels) Taint(text []byte) {
	r := NewReader(text, Unsigned)
	l.Entry(r, []byte(TaintKey))
	if r.Close() != nil {
		l.MarkUnreadable()
	}
}

func (l *Labels) list(r *Reader) {
	if r.Kind() != '[' {
		l.MarkUnreadable()
		l.label(r)
		return
	}
	for r.Enter('['); r.More(); {
		l.label(r)
	}
}

func (l *Labels) label(r *Reader) {
	text, _ := r.Text()
	if len(text) == 0 || len(text) > limit.LabelBytes {
		l.MarkUnreadable()
		return
	}
	label := string(text)
	if i := slices.Index(alwaysKept[:], label); i >= 0 {
		l.kept |= 1 << i
	} else if at, found := slices.BinarySearch(l.others, label); !found && at <= limit.LabelsPerRecord {
		l.others = slices.Insert(l.others[:min(len(l.others), limit.LabelsPerRecord)], at, label)
	}
}

// MarkUnreadable notes that labels may have been missed.
func (l *Labels) MarkUnreadable() { l.kept |= 1 }

// Sorted returns the labels, nil if there are none. They always fit on one record.
func (l *Labels) Sorted() []string {
	var labels []string
	for i, label := range alwaysKept {
		if l.kept&(1<<i) != 0 {
			labels = append(labels, label)
		}
	}
	if len(labels)+len(l.others) > limit.LabelsPerRecord && !slices.Contains(labels, Unreadable) {
		labels = append(labels, Unreadable)
	}
	labels = append(labels, l.others[:min(len(l.others), limit.LabelsPerRecord-len(labels))]...)
	slices.Sort(labels)
	return labels
}
