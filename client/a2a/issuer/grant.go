package issuer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// A Grant is what one authenticated caller may have signed. An empty list allows nothing.
type Grant struct {
	// Caller goes into the envelopes. A request cannot choose it.
	Caller     string
	Recipients []string
	Purposes   []string
	// MaxLifetime is DefaultLifetime when it is zero.
	MaxLifetime time.Duration
}

// admit checks a request against the grant, and settles its lifetime.
func (g Grant) admit(r *Request) error {
	longest := cmp.Or(g.MaxLifetime, DefaultLifetime)
	r.Lifetime = cmp.Or(r.Lifetime, min(DefaultLifetime, longest))
	switch {
	case !slices.Contains(g.Recipients, r.Recipient):
		return fmt.Errorf("%s may not send to the recipient %q", g.Caller, r.Recipient)
	case !slices.Contains(g.Purposes, r.Purpose):
		return fmt.Errorf("%s may not send for the purpose %q", g.Caller, r.Purpose)
	case r.Lifetime > longest:
		return fmt.Errorf("%s may have a lifetime of at most %s, not %s", g.Caller, longest, r.Lifetime)
	}
	return nil
}

// Tokens returns a [Config.Authenticate] that knows callers by their bearer tokens.
func Tokens(grants map[string]Grant) func(*http.Request) (Grant, bool) {
	// The time that it takes to look up a hash says nothing about any token.
	byHash := make(map[[32]byte]Grant, len(grants))
	for token, grant := range grants {
		byHash[sha256.Sum256([]byte(strings.TrimSpace(token)))] = grant
	}
	return func(r *http.Request) (Grant, bool) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if token = strings.TrimSpace(token); token == "" || !strings.EqualFold(scheme, "Bearer") {
			return Grant{}, false
		}
		grant, ok := byHash[sha256.Sum256([]byte(token))]
		return grant, ok
	}
}
