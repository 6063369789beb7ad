package fsm

import (
	"fmt"
	"slices"
	"time"
)

// Member is a node that belongs to the cluster. The leader brings Raft's configuration into line
// with the members.
type Member struct {
	ID string `json:"id"`
	// RaftAddress is the host and port on which peers reach it.
	RaftAddress string `json:"raftAddress"`
	// APIAddress is the URL on which clients reach it.
	APIAddress string `json:"apiAddress"`
}

// Invite lets nodes join.
type Invite struct {
	Hash SecretHash `json:"hash"`
	// Principal names the token that made it.
	Principal string    `json:"principal"`
	Uses      uint32    `json:"uses"`
	UsedBy    []string  `json:"usedBy,omitempty"`
	Expires   time.Time `json:"expires"`
}

// NewInvite asks for an invite.
type NewInvite struct {
	Hash SecretHash    `json:"hash"`
	Uses uint32        `json:"uses"`
	TTL  time.Duration `json:"ttl"`
}

// Join spends one use of an invite on a new member.
type Join struct {
	Member Member     `json:"member"`
	Invite SecretHash `json:"invite"`
	// Version is the newest cluster version that the node supports.
	Version uint32 `json:"version"`
}

// Member returns the member with this id.
func (a *Admin) Member(id string) (Member, bool) {
	if i := a.findMember(id); i >= 0 {
		return a.Members[i], true
	}
	return Member{}, false
}

func (a *Admin) findMember(id string) int {
	return slices.IndexFunc(a.Members, func(m Member) bool { return m.ID == id })
}

func (e *edit) dropExpiredInvites() {
	e.next.Invites = slices.DeleteFunc(slices.Clone(e.next.Invites), func(i Invite) bool {
		return !i.Expires.After(e.stamp.Time)
	})
}

func (e *edit) invite(ask *NewInvite, principal string) Result {
	e.dropExpiredInvites()
	invite := Invite{Hash: ask.Hash, Principal: principal, Uses: ask.Uses, Expires: e.stamp.Time.Add(ask.TTL).UTC()}
	e.next.Invites = append(e.next.Invites, invite)
	return e.done("invite", "uses", fmt.Sprint(ask.Uses), "expires", timeText(invite.Expires))
}

// CheckJoin says whether the invite admits the node at this time. A node whose first answer was
// lost may ask again with the invite that it has used.
func (a *Admin) CheckJoin(j *Join, now time.Time) Result {
	i := a.findInvite(j.Invite)
	switch {
	case i < 0 || !a.Invites[i].Expires.After(now):
		return failed(Invalid, "the invite has expired or is not this ledger's; make another with ledgerctl cluster invite")
	case slices.Contains(a.Removed, j.Member.ID):
		return failed(Invalid, "node %s was removed; join from an empty folder", j.Member.ID)
	case j.Version < a.Version:
		return failed(Invalid, "the cluster is at version %d and this node supports %d: %v", a.Version, j.Version, ErrNewer)
	case !slices.Contains(a.Invites[i].UsedBy, j.Member.ID) && len(a.Invites[i].UsedBy) >= int(a.Invites[i].Uses):
		return failed(Invalid, "the invite is used up; make another with ledgerctl cluster invite")
	}
	return Result{Code: Done}
}

func (a *Admin) findInvite(hash SecretHash) int {
	return slices.IndexFunc(a.Invites, func(i Invite) bool { return i.Hash == hash })
}

func (e *edit) join(j *Join) Result {
	e.dropExpiredInvites()
	if result := e.next.CheckJoin(j, e.stamp.Time); result.Code != Done {
		return result
	}
	invite := &e.next.Invites[e.next.findInvite(j.Invite)]
	switch {
	case slices.Contains(invite.UsedBy, j.Member.ID):
		return e.moveMember(j.Member)
	case e.next.findMember(j.Member.ID) >= 0:
		return failed(Exists, "node %s is a member already", j.Member.ID)
	}
	invite.UsedBy = append(slices.Clone(invite.UsedBy), j.Member.ID)
	e.next.Members = append(slices.Clone(e.next.Members), j.Member)
	return e.done("member_joined", j.Member.details()...)
}

func (e *edit) moveMember(m Member) Result {
	i := e.next.findMember(m.ID)
	if i < 0 {
		return noMember(m.ID)
	}
	if e.next.Members[i] == m {
		return Result{Code: Done}
	}
	e.next.Members = slices.Clone(e.next.Members)
	e.next.Members[i] = m
	return e.done("member_moved", m.details()...)
}

func (e *edit) removeMember(id string) Result {
	i := e.next.findMember(id)
	switch {
	case i < 0:
		return noMember(id)
	case len(e.next.Members) == 1:
		return failed(Invalid, "node %s is the only member", id)
	}
	details := e.next.Members[i].details()
	e.next.Members = slices.Delete(slices.Clone(e.next.Members), i, i+1)
	e.next.Removed = append(slices.Clone(e.next.Removed), id)
	return e.done("member_removed", details...)
}

func noMember(id string) Result {
	return failed(NotFound, "no member has the id %q; ledgerctl cluster status lists them", id)
}

func (m Member) details() []string {
	return []string{"node", m.ID, "raft_address", m.RaftAddress, "api_address", m.APIAddress}
}
