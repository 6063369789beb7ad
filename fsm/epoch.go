package fsm

import (
	"encoding/base64"
	"fmt"

	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

// Epoch starts a cluster of one: a new ledger if the state is empty, and otherwise a restored one.
// It is the only command of its entry.
type Epoch struct {
	CheckpointKey string `json:"checkpointKey"`
	Founder       Member `json:"founder"`
	AdminToken    Token  `json:"adminToken"`
}

// Resume ends the suspension that follows a restore.
type Resume struct {
	// Policy is today's. The restored one may pin keys that have been retired since.
	Policy *policy.File `json:"policy"`
	Fence  SetFence     `json:"fence"`
}

func (e *edit) beginEpoch(epoch *Epoch) Result {
	details := append(epoch.Founder.details(), "origin", audit.Origin(epoch.CheckpointKey))
	if size, root := e.log.Head(); size == 0 {
		e.next.Version = Version
		e.done("init", details...)
	} else {
		// Keys spent since the backup are lost, and tokens revoked since are back: trust neither.
		e.next.Suspended = true
		e.done("restore", append(details, "old_origin", audit.Origin(e.next.CheckpointKey),
			"old_size", fmt.Sprint(size), "old_root", base64.StdEncoding.EncodeToString(root[:]))...)
	}
	e.next.CheckpointKey = epoch.CheckpointKey
	e.next.Members, e.next.Removed, e.next.Invites = []Member{epoch.Founder}, nil, nil
	e.next.Tokens = nil
	e.next.indexTokens()
	return e.createToken(epoch.AdminToken)
}

func (e *edit) resume(r *Resume) Result {
	if !e.next.Suspended {
		return failed(Invalid, "the ledger is not waiting to be resumed")
	}
	if result := e.checkFence(&r.Fence); result.Code != Done {
		return result
	}
	// The fence stops all that the restored keys stand for, so they bind no receiver to a profile.
	if result := e.setPolicy(r.Policy, true); result.Code != Done {
		return result
	}
	e.setFence(&r.Fence)
	e.next.Suspended = false
	return e.done("resume")
}
