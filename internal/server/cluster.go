package server

import (
	"cmp"
	"context"
	"errors"
	"time"

	"connectrpc.com/connect/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/rpc"
)

const (
	defaultInviteTTL = time.Hour
	maxInviteTTL     = 30 * 24 * time.Hour
)

// GetCA implements the AdminService. Any token may ask.
func (s *Server) GetCA(ctx context.Context, _ *ledgerv1.GetCARequest) (*ledgerv1.GetCAResponse, error) {
	if _, denied := s.readEvenAlone(ctx, fsm.Roles...); denied != nil {
		return nil, denied
	}
	return &ledgerv1.GetCAResponse{Pem: string(s.node.CACertificate())}, nil
}

// CreateInvite implements the AdminService.
func (s *Server) CreateInvite(ctx context.Context, req *ledgerv1.CreateInviteRequest) (*ledgerv1.CreateInviteResponse, error) {
	text, hash := s.node.NewInvite()
	invite := &fsm.NewInvite{Hash: hash, Uses: cmp.Or(req.Uses, 1), TTL: defaultInviteTTL}
	if req.Ttl != nil {
		invite.TTL = req.Ttl.AsDuration()
	}
	_, err := s.change(ctx, nil, func(*fsm.Admin) (*fsm.Change, error) {
		if invite.TTL <= 0 || invite.TTL > maxInviteTTL {
			return nil, badRequest(errors.New("an invite's ttl must be above zero and at most 30 days"))
		}
		return &fsm.Change{Invite: invite}, nil
	})
	return &ledgerv1.CreateInviteResponse{Invite: text}, err
}

// RemoveNode implements the AdminService.
func (s *Server) RemoveNode(ctx context.Context, req *ledgerv1.RemoveNodeRequest) (*ledgerv1.RemoveNodeResponse, error) {
	_, err := s.change(ctx, nil, func(admin *fsm.Admin) (*fsm.Change, error) {
		if err := limit.Name("id", req.Id); err != nil {
			return nil, badRequest(err)
		}
		s.node.Refresh()
		if err := s.node.CheckRemoval(req.Id); err != nil && len(admin.Members) > 1 {
			return nil, rpc.Error(connect.CodeFailedPrecondition, err)
		}
		return &fsm.Change{RemoveMember: req.Id}, nil
	})
	if err != nil {
		return nil, err
	}
	return &ledgerv1.RemoveNodeResponse{}, s.node.AwaitRemoval(ctx, req.Id)
}
