package server

import (
	"context"
	"errors"
	"io"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/api/ledger/v1/ledgerv1connect"
	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/limit"
)

const backupChunkBytes = 256 << 10

// Backup implements the AdminService.
func (s *Server) Backup(ctx context.Context, _ *ledgerv1.BackupRequest, stream ledgerv1connect.AdminServiceBackupServerStream) error {
	if _, err := s.read(ctx, fsm.RoleAdmin); err != nil {
		return err
	}
	archive, err := s.machine.Export(ctx)
	if err != nil {
		return err
	}
	defer archive.Close()
	chunk := make([]byte, backupChunkBytes)
	for left := archive.Size; left > 0; left -= int64(len(chunk)) {
		chunk = chunk[:min(left, backupChunkBytes)]
		if _, err := io.ReadFull(archive, chunk); err != nil {
			return err
		}
		if err := stream.Send(&ledgerv1.BackupResponse{Data: chunk, TotalBytes: uint64(archive.Size)}); err != nil {
			return err
		}
	}
	return nil
}

// Fence implements the AdminService.
func (s *Server) Fence(ctx context.Context, req *ledgerv1.FenceRequest) (*ledgerv1.FenceResponse, error) {
	return s.fence(ctx, func(*fsm.Admin) (*fsm.Change, error) {
		set, err := planFence(req.Now, req.LongestLifetime)
		return &fsm.Change{Fence: &set}, err
	})
}

// Resume implements the AdminService.
func (s *Server) Resume(ctx context.Context, req *ledgerv1.ResumeRequest) (*ledgerv1.ResumeResponse, error) {
	fence, err := s.fence(ctx, func(admin *fsm.Admin) (*fsm.Change, error) {
		switch {
		case !req.OldClusterStopped:
			return nil, badRequest(errors.New("oldClusterStopped is not set; two live copies of a ledger would each let an envelope through"))
		case req.LongestLifetime.AsDuration() <= 0:
			return nil, badRequest(errors.New("longestLifetime is missing; give the longest maxLifetime that any receiver ever had"))
		}
		compiled, _, err := mergePolicy(admin.Policy, req.Policy, true)
		if err != nil {
			return nil, err
		}
		set, err := planFence(req.Now, req.LongestLifetime)
		return &fsm.Change{Resume: &fsm.Resume{Policy: compiled.File, Fence: set}}, err
	})
	return &ledgerv1.ResumeResponse{Fence: fence}, err
}

func planFence(now *timestamppb.Timestamp, longest *durationpb.Duration) (fsm.SetFence, error) {
	set := fsm.SetFence{OperatorTime: now.AsTime(), LongestLifetime: longest.AsDuration()}
	if err := validateTime("now", now); err != nil {
		return set, badRequest(err)
	}
	if set.LongestLifetime < 0 || set.LongestLifetime > limit.LongestLifetime {
		return set, badRequest(errors.New("longestLifetime must be at most 30 days, and not negative"))
	}
	return set, nil
}

func (s *Server) fence(ctx context.Context, plan func(*fsm.Admin) (*fsm.Change, error)) (*ledgerv1.FenceResponse, error) {
	if _, err := s.change(ctx, nil, plan); err != nil {
		return nil, err
	}
	if err := s.node.Barrier(ctx); err != nil {
		return nil, err
	}
	fence := s.machine.Admin().Fence
	return &ledgerv1.FenceResponse{IssuedThrough: timestamppb.New(fence.IssuedThrough), ExpiringThrough: timestamppb.New(fence.ExpiringThrough)}, nil
}
