package fsm

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/replay-ledger/ledgerd/fsm/internal/store"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

// Admin is the part of the state that operators change. A published Admin is never modified: a
// change replaces it whole. It is stored as JSON, and holds secrets.
type Admin struct {
	// Version is the cluster version. It is 0 on a node that has yet to receive the ledger.
	Version uint32 `json:"version"`
	// Revision rises with each change of policy or tokens.
	Revision      uint64 `json:"revision"`
	CheckpointKey string `json:"checkpointKey"`

	Policy *policy.File `json:"policy"`
	// Slots has every recipient that ever had a policy, so that one which is removed and added
	// again finds its keys and floor. Slots[i] is slot i+1 of the replay set.
	Slots []Slot `json:"slots"`
	// LongestLifetime is the longest that any policy ever allowed.
	LongestLifetime time.Duration `json:"longestLifetime"`
	Fence           Fence         `json:"fence"`
	// Suspended holds from a restore until the resume.
	Suspended bool `json:"suspended"`

	Tokens  []Token  `json:"tokens"`
	Members []Member `json:"members"`
	// Removed has the ids of former members, which peers refuse.
	Removed []string `json:"removed"`
	Invites []Invite `json:"invites"`

	policyHash  [sha256.Size]byte
	receivers   []*Receiver // parallel to Slots; nil where the policy has no such receiver now
	byRecipient map[string]*Receiver
	byHash      map[SecretHash]*Token
}

// Slot names the owner of one slot of the replay set.
type Slot struct {
	Recipient string `json:"recipient"`
	// External says which kind of key the slot holds. The two kinds never match each other.
	External bool `json:"external"`
}

// Receiver is a receiver's policy and its slot in the replay set.
type Receiver struct {
	*policy.Pinned
	Slot uint32
}

// Receiver returns the receiver with this id, or nil.
func (a *Admin) Receiver(recipient string) *Receiver { return a.byRecipient[recipient] }

func (a *Admin) inSlot(slot uint32) (*Receiver, error) {
	if slot == attemptSlot || int(slot) > len(a.receivers) || a.receivers[slot-1] == nil {
		return nil, fmt.Errorf("revision %d has no receiver in slot %d", a.Revision, slot)
	}
	return a.receivers[slot-1], nil
}

func loadAdmin(db pebble.Reader) (*Admin, error) {
	text, err := store.Get(db, adminKey)
	if err != nil {
		return nil, err
	}
	a := &Admin{Policy: &policy.File{}}
	if text != nil {
		// The version is read alone first: a later format may not fit this struct.
		var stored struct {
			Version uint32 `json:"version"`
		}
		if json.Unmarshal(text, &stored) == nil && stored.Version > Version {
			return nil, newerError("the state", stored.Version)
		}
		if err := json.Unmarshal(text, a); err != nil {
			return nil, fmt.Errorf("the stored policy and tokens: %w", err)
		}
	}
	compiled, err := policy.Compile(a.Policy)
	if err != nil {
		return nil, fmt.Errorf("the stored policy: %w", err)
	}
	a.indexTokens()
	_, err = a.indexPolicy(compiled)
	return a, err
}

// indexPolicy rebuilds what is derived from Policy and Slots, and returns the policy's JSON.
func (a *Admin) indexPolicy(compiled *policy.Policy) (string, error) {
	a.receivers = make([]*Receiver, len(a.Slots))
	a.byRecipient = make(map[string]*Receiver, len(a.Slots))
	for i, slot := range a.Slots {
		if pinned := compiled.Receiver(slot.Recipient); pinned != nil {
			a.receivers[i] = &Receiver{Pinned: pinned, Slot: uint32(i + 1)}
			a.byRecipient[slot.Recipient] = a.receivers[i]
		}
	}
	text, err := json.Marshal(a.Policy)
	a.policyHash = sha256.Sum256(text)
	return string(text), err
}
