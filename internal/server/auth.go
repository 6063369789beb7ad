package server

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/replay-ledger/ledgerd/fsm"
)

// patienceAlone is how long a call that can be answered without a quorum waits for one.
const patienceAlone = time.Second

type secretKey struct{}

func unknownToken() *connect.Error {
	return connect.Errorf(connect.CodeUnauthenticated, "the token is not one of this ledger's, or has been revoked")
}

// authenticate keeps out strangers. It is not the last word: this node may not have heard of a
// revocation yet, so each call checks its token again at a revision known to be current.
func (s *Server) authenticate(r *http.Request) (context.Context, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if secret = strings.TrimSpace(secret); !strings.EqualFold(scheme, "Bearer") || secret == "" {
		return nil, connect.Errorf(connect.CodeUnauthenticated, "the request needs the header Authorization: Bearer TOKEN")
	}
	hash := fsm.HashSecret(secret)
	if s.machine.Admin().Token(hash) == nil {
		if err := s.node.Barrier(r.Context()); err != nil {
			return nil, err
		}
		if s.machine.Admin().Token(hash) == nil {
			return nil, unknownToken()
		}
	}
	return context.WithValue(r.Context(), secretKey{}, hash), nil
}

// session is a caller's rights under one revision of policy and tokens.
type session struct {
	admin *fsm.Admin
	// token is nil if it has been revoked.
	token *fsm.Token
}

func (s *Server) session(ctx context.Context) session {
	admin := s.machine.Admin()
	hash, _ := ctx.Value(secretKey{}).(fsm.SecretHash)
	return session{admin, admin.Token(hash)}
}

// read waits until this node has all that was committed before the call, and then checks that the
// caller has one of the roles.
func (s *Server) read(ctx context.Context, roles ...fsm.Role) (session, error) {
	if err := s.node.Barrier(ctx); err != nil {
		return session{}, err
	}
	sess := s.session(ctx)
	if err := sess.needs(roles...); err != nil {
		return session{}, err
	}
	return sess, nil
}

// readEvenAlone is read for status and metrics, which matter most when there is no quorum. The
// token is then checked against what this node last knew.
func (s *Server) readEvenAlone(ctx context.Context, roles ...fsm.Role) (session, *connect.Error) {
	wait, cancel := context.WithTimeout(ctx, patienceAlone)
	defer cancel()
	_ = s.node.Barrier(wait)
	sess := s.session(ctx)
	return sess, sess.needs(roles...)
}

// only lets those with a role through to a handler that is about this node alone.
func (s *Server) only(role fsm.Role, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, denied := s.readEvenAlone(r.Context(), role); denied != nil {
			writeError(w, r, denied)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (sess session) needs(roles ...fsm.Role) *connect.Error {
	if sess.token == nil {
		return unknownToken()
	}
	if !slices.ContainsFunc(roles, sess.token.Has) {
		return connect.Errorf(connect.CodePermissionDenied, "this needs the %s role, and the token %q has %v", roles[0], sess.token.Name, sess.token.Roles)
	}
	return nil
}

func (sess session) actsFor(recipient string) *connect.Error {
	if err := sess.needs(fsm.RoleReceiver); err != nil {
		return err
	}
	if !sess.token.Covers(recipient) {
		return connect.Errorf(connect.CodePermissionDenied, "the token %q does not cover the recipient %q", sess.token.Name, recipient)
	}
	return nil
}

// receiver returns the policy of a recipient that the caller may act for.
func (sess session) receiver(recipient string) (*fsm.Receiver, *connect.Error) {
	if err := sess.actsFor(recipient); err != nil {
		return nil, err
	}
	return sess.policyOf(recipient)
}

func (sess session) policyOf(recipient string) (*fsm.Receiver, *connect.Error) {
	if r := sess.admin.Receiver(recipient); r != nil {
		return r, nil
	}
	return nil, connect.Errorf(connect.CodeNotFound, "unknown recipient %q: the policy has no such receiver; add it with ledgerctl policy apply", recipient)
}
