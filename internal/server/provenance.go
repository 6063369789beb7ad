package server

import (
	"context"
	"errors"
	"time"

	"connectrpc.com/connect/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/api/ledger/v1/ledgerv1connect"
	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/rpc"
)

// auditorPatience is how long a read waits for labels to spread, or for a record to follow. An
// auditor would rather wait than be told to ask again.
const auditorPatience = 3 * time.Second

// GetProvenance implements the LedgerService.
func (s *Server) GetProvenance(ctx context.Context, req *ledgerv1.GetProvenanceRequest) (*ledgerv1.GetProvenanceResponse, error) {
	if err := s.readAbout(ctx, req.Subject); err != nil {
		return nil, err
	}
	patience, cancel := context.WithTimeout(ctx, auditorPatience)
	defer cancel()
	return answer(s.machine.Provenance(ctx, patience, req))
}

// GetLineage implements the LedgerService.
func (s *Server) GetLineage(ctx context.Context, req *ledgerv1.GetLineageRequest) (*ledgerv1.GetLineageResponse, error) {
	if err := s.readAbout(ctx, req.Subject); err != nil {
		return nil, err
	}
	patience, cancel := context.WithTimeout(ctx, auditorPatience)
	defer cancel()
	return answer(s.machine.Lineage(ctx, patience, req))
}

// ListRecords implements the LedgerService.
func (s *Server) ListRecords(ctx context.Context, req *ledgerv1.ListRecordsRequest) (*ledgerv1.ListRecordsResponse, error) {
	if _, err := s.read(ctx, fsm.RoleAuditor); err != nil {
		return nil, err
	}
	patience, cancel := context.WithTimeout(ctx, auditorPatience)
	defer cancel()
	res, err := s.machine.Records(patience, req)
	// A token that was revoked during the wait must not see what was written after that.
	if denied := s.session(ctx).needs(fsm.RoleAuditor); denied != nil {
		return nil, denied
	}
	return answer(res, err)
}

// GetCheckpoint implements the LedgerService.
func (s *Server) GetCheckpoint(ctx context.Context, _ *ledgerv1.GetCheckpointRequest) (*ledgerv1.GetCheckpointResponse, error) {
	if _, err := s.read(ctx, fsm.RoleAuditor); err != nil {
		return nil, err
	}
	return s.machine.SignedCheckpoint()
}

// GetProof implements the LedgerService.
func (s *Server) GetProof(ctx context.Context, req *ledgerv1.GetProofRequest) (*ledgerv1.GetProofResponse, error) {
	if _, err := s.read(ctx, fsm.RoleAuditor); err != nil {
		return nil, err
	}
	return answer(s.machine.Proof(req))
}

// GetBundle implements the LedgerService.
func (s *Server) GetBundle(ctx context.Context, req *ledgerv1.GetBundleRequest) (*ledgerv1.GetBundleResponse, error) {
	if err := s.readAbout(ctx, req.Subject); err != nil {
		return nil, err
	}
	bundle, err := s.machine.Bundle(req.Subject)
	return answer(&ledgerv1.GetBundleResponse{Bundle: string(bundle)}, err)
}

// Export implements the LedgerService.
func (s *Server) Export(ctx context.Context, req *ledgerv1.ExportRequest, stream ledgerv1connect.LedgerServiceExportServerStream) error {
	if _, err := s.read(ctx, fsm.RoleAuditor); err != nil {
		return err
	}
	return queryError(s.machine.ExportRecords(req, func(piece *ledgerv1.ExportResponse) error {
		if denied := s.session(ctx).needs(fsm.RoleAuditor); denied != nil {
			return denied
		}
		return stream.Send(piece)
	}))
}

// readAbout begins an auditor's read about one subject.
func (s *Server) readAbout(ctx context.Context, subject *ledgerv1.Subject) error {
	if _, err := s.read(ctx, fsm.RoleAuditor); err != nil {
		return err
	}
	if err := validateSubject(subject); err != nil {
		return badRequest(err)
	}
	return nil
}

func answer[T any](res *T, err error) (*T, error) {
	if err != nil {
		return nil, queryError(err)
	}
	return res, nil
}

// queryError gives a code to an error that is the caller's doing.
func queryError(err error) error {
	if errors.Is(err, fsm.ErrNoRecords) {
		return rpc.Error(connect.CodeNotFound, err)
	}
	if _, ok := errors.AsType[fsm.QueryError](err); ok {
		return badRequest(err)
	}
	return err
}
