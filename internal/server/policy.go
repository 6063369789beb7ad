package server

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

// GetPolicy implements the LedgerService.
func (s *Server) GetPolicy(ctx context.Context, req *ledgerv1.GetPolicyRequest) (*ledgerv1.GetPolicyResponse, error) {
	if err := limit.Name("recipient", req.Recipient); err != nil {
		return nil, badRequest(err)
	}
	sess, err := s.read(ctx, fsm.RoleReceiver, fsm.RoleAuditor)
	if err != nil {
		return nil, err
	}
	lookup := sess.receiver
	if sess.token.Has(fsm.RoleAuditor) {
		lookup = sess.policyOf
	}
	r, denied := lookup(req.Recipient)
	if denied != nil {
		return nil, denied
	}
	return &ledgerv1.GetPolicyResponse{
		Recipient: r.Recipient, Profile: string(r.Profile), Issuers: slices.Sorted(maps.Keys(r.Issuers)), Purposes: r.Purposes,
		MaxLifetime: durationpb.New(r.MaxLifetime), ContextProtocol: r.ContextProtocol,
		ExtensionUri: r.ExtensionURI, MetadataKey: r.MetadataKey, AcquisitionUrl: r.AcquisitionURL,
	}, nil
}

// GetPolicyFile implements the AdminService.
func (s *Server) GetPolicyFile(ctx context.Context, _ *ledgerv1.GetPolicyFileRequest) (*ledgerv1.GetPolicyFileResponse, error) {
	sess, err := s.read(ctx, fsm.RoleAuditor)
	if err != nil {
		return nil, err
	}
	return &ledgerv1.GetPolicyFileResponse{Policy: string(sess.admin.Policy.YAML()), Revision: sess.admin.Revision}, nil
}

// ApplyPolicy implements the AdminService.
func (s *Server) ApplyPolicy(ctx context.Context, req *ledgerv1.ApplyPolicyRequest) (resp *ledgerv1.ApplyPolicyResponse, err error) {
	resp = new(ledgerv1.ApplyPolicyResponse)
	resp.Revision, err = s.change(ctx, req.ExpectedRevision, func(admin *fsm.Admin) (*fsm.Change, error) {
		compiled, changes, err := mergePolicy(admin.Policy, req.Policy, req.Prune)
		if err != nil {
			return nil, err
		}
		if result := s.machine.CheckPolicy(compiled); result.Code != fsm.Done {
			return nil, resultError(&result)
		}
		resp.Changes = results(changes, func(to *ledgerv1.PolicyChange, c *policy.Change) {
			to.Action, to.Kind, to.Name = c.Action, c.Kind, c.Name
		})
		if req.DryRun || len(changes) == 0 {
			return nil, nil
		}
		return &fsm.Change{Policy: compiled.File}, nil
	})
	return resp, err
}

func mergePolicy(current *policy.File, text string, prune bool) (*policy.Policy, []policy.Change, error) {
	update, err := policy.Parse([]byte(text))
	if err != nil {
		return nil, nil, badRequest(err)
	}
	merged, changes := current.Merge(update, prune)
	compiled, err := policy.Compile(merged)
	if err != nil {
		return nil, nil, badRequest(err)
	}
	return compiled, changes, nil
}
