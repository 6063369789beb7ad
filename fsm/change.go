package fsm

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

// systemPrincipal writes the records that no token asked for. No token can have this name.
const systemPrincipal = "(ledger)"

// Change is an admin command. Besides Principal, exactly one member is set. A change that is made
// writes an admin record.
type Change struct {
	// Principal names the token that asked. It is empty when the ledger itself acts.
	Principal string `json:"principal,omitempty"`

	// Policy replaces the whole policy.
	Policy       *policy.File `json:"policy,omitempty"`
	CreateToken  *Token       `json:"createToken,omitempty"`
	RevokeToken  string       `json:"revokeToken,omitempty"`
	Invite       *NewInvite   `json:"invite,omitempty"`
	Join         *Join        `json:"join,omitempty"`
	MoveMember   *Member      `json:"moveMember,omitempty"`
	RemoveMember string       `json:"removeMember,omitempty"`
	Fence        *SetFence    `json:"fence,omitempty"`
	Epoch        *Epoch       `json:"epoch,omitempty"`
	Resume       *Resume      `json:"resume,omitempty"`
	// RaiseVersion is sent once every member supports that cluster version.
	RaiseVersion uint32 `json:"raiseVersion,omitempty"`
}

// edit is one Change in the making. It works on a shallow copy of the Admin, so it must clone any
// slice that it alters. If its result is not Done, the copy and the records are thrown away.
type edit struct {
	*step
	next    Admin
	records []*ledgerv1.Record
}

func (s *step) change(c command) (Result, error) {
	attempt := Key(c.prefix)
	if first, ok := s.replay.Get(attempt); ok {
		return Result{Code: Done, Position: first.Position}, nil
	}
	if c.revision != AnyRevision && c.revision != s.admin.Revision {
		return Result{Code: Stale}, nil
	}
	var change Change
	if err := json.Unmarshal(c.rest, &change); err != nil {
		return Result{}, err
	}
	e := &edit{step: s, next: *s.admin}
	result, err := e.dispatch(change)
	if err != nil || result.Code != Done {
		return result, err
	}
	for _, r := range e.records {
		r.Principal = change.Principal
		if r.Principal == "" {
			r.Principal = systemPrincipal
		}
		if _, err := s.append(r); err != nil {
			return Result{}, err
		}
	}
	text, err := json.Marshal(&e.next)
	if err != nil {
		return Result{}, err
	}
	next := e.next
	s.admin, result.Position = &next, next.Revision
	s.rememberAttempt(attempt, result.Position)
	return result, s.batch.Set(adminKey, text, nil)
}

func (e *edit) dispatch(c Change) (Result, error) {
	switch {
	case c.Policy != nil:
		return e.setPolicy(c.Policy, false), nil
	case c.CreateToken != nil:
		return e.createToken(*c.CreateToken), nil
	case c.RevokeToken != "":
		return e.revokeToken(c.RevokeToken), nil
	case c.Invite != nil:
		return e.invite(c.Invite, c.Principal), nil
	case c.Join != nil:
		return e.join(c.Join), nil
	case c.MoveMember != nil:
		return e.moveMember(*c.MoveMember), nil
	case c.RemoveMember != "":
		return e.removeMember(c.RemoveMember), nil
	case c.Fence != nil:
		return e.setFence(c.Fence), nil
	case c.Epoch != nil:
		return e.beginEpoch(c.Epoch), nil
	case c.Resume != nil:
		return e.resume(c.Resume), nil
	case c.RaiseVersion > Version:
		return Result{}, newerError("the cluster", c.RaiseVersion)
	case c.RaiseVersion != 0:
		e.next.Version = max(e.next.Version, c.RaiseVersion)
		return e.done("version", "version", fmt.Sprint(e.next.Version)), nil
	}
	return Result{}, errors.New("an admin command that this build does not know")
}

// done notes an admin record. details alternates names and values, and never holds a secret.
func (e *edit) done(action string, details ...string) Result {
	r := &ledgerv1.Record{Kind: audit.KindAdmin, Action: action, Details: map[string]string{}}
	for i := 0; i < len(details); i += 2 {
		r.Details[details[i]] = details[i+1]
	}
	e.records = append(e.records, r)
	return Result{Code: Done}
}

// revised is done for a change of policy or tokens.
func (e *edit) revised(action string, details ...string) Result {
	e.next.Revision++
	return e.done(action, append(details, "revision", strconv.FormatUint(e.next.Revision, 10))...)
}
