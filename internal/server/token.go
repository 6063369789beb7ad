package server

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/limit"
)

// minSecretBytes is a floor under a supplied secret. Its hash is fast, so it must not be guessable.
const minSecretBytes = 20

// CreateToken implements the AdminService.
func (s *Server) CreateToken(ctx context.Context, req *ledgerv1.CreateTokenRequest) (*ledgerv1.CreateTokenResponse, error) {
	secret := req.Secret
	if secret == "" {
		secret = fsm.NewSecret()
	}
	token := &fsm.Token{Name: req.Name, Recipients: req.Recipients, Hash: fsm.HashSecret(secret)}
	for _, role := range req.Roles {
		token.Roles = append(token.Roles, fsm.Role(role))
	}
	revision, err := s.change(ctx, req.ExpectedRevision, func(*fsm.Admin) (*fsm.Change, error) {
		if err := errors.Join(token.Check(), checkSecret(secret)); err != nil {
			return nil, badRequest(err)
		}
		return &fsm.Change{CreateToken: token}, nil
	})
	return &ledgerv1.CreateTokenResponse{Token: secret, Revision: revision}, err
}

func checkSecret(secret string) error {
	if len(secret) < minSecretBytes {
		return fmt.Errorf("the secret has %d characters; give at least %d random ones", len(secret), minSecretBytes)
	}
	if strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("the secret must be printable ASCII with no spaces, to fit in a header")
	}
	return limit.Name("the secret", secret)
}

// ListTokens implements the AdminService.
func (s *Server) ListTokens(ctx context.Context, _ *ledgerv1.ListTokensRequest) (*ledgerv1.ListTokensResponse, error) {
	sess, err := s.read(ctx, fsm.RoleAdmin)
	if err != nil {
		return nil, err
	}
	tokens := results(sess.admin.Tokens, func(to *ledgerv1.Token, t *fsm.Token) {
		to.Name, to.Recipients, to.CreatedAt = t.Name, t.Recipients, timestamppb.New(t.CreatedAt)
		for _, role := range t.Roles {
			to.Roles = append(to.Roles, string(role))
		}
	})
	return &ledgerv1.ListTokensResponse{Tokens: tokens, Revision: sess.admin.Revision}, nil
}

// RevokeToken implements the AdminService.
func (s *Server) RevokeToken(ctx context.Context, req *ledgerv1.RevokeTokenRequest) (*ledgerv1.RevokeTokenResponse, error) {
	revision, err := s.change(ctx, req.ExpectedRevision, func(*fsm.Admin) (*fsm.Change, error) {
		if err := limit.Name("name", req.Name); err != nil {
			return nil, badRequest(err)
		}
		return &fsm.Change{RevokeToken: req.Name}, nil
	})
	return &ledgerv1.RevokeTokenResponse{Revision: revision}, err
}
