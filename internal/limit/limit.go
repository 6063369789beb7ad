// Package limit names every bound on what callers may send, so that the client, the server and
// the docs agree on them. It imports nothing from the project.
package limit

import (
	"fmt"
	"time"
)

// Sizes and counts.
const (
	MessageBytes  = 8 << 20
	MessageDepth  = 128
	EnvelopeBytes = 16 << 10
	// NameBytes bounds each id, nonce, purpose, recipient, key and reason.
	NameBytes = 1 << 10

	LabelsPerRecord = 64
	LabelBytes      = 128
	EffectiveLabels = 256
	Parents         = 1024

	BatchCalls = 1024
	BatchBytes = 16 << 20

	PolicyBytes = 4 << 20

	// DefaultCapacity is the number of live keys that a receiver may hold unless its policy says otherwise.
	DefaultCapacity = 10_000_000
)

// Durations.
const (
	DefaultLifetime = time.Hour
	LongestLifetime = 30 * 24 * time.Hour
	// ClockSkew is how far clocks may differ and still count as agreeing.
	ClockSkew = 30 * time.Second
)

// Error reports input past a limit. The API answers it with resource_exhausted.
type Error struct {
	What string // "the message", "the batch"
	Max  int
	Unit string // "bytes", "calls", "levels of nesting"
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s is over the limit of %d %s", e.What, e.Max, e.Unit)
}

// Name checks that a name is neither empty nor longer than NameBytes.
func Name(what, value string) error {
	switch {
	case value == "":
		return fmt.Errorf("%s is missing or empty", what)
	case len(value) > NameBytes:
		return &Error{What: what, Max: NameBytes, Unit: "bytes"}
	}
	return nil
}
