package fsm

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/replay-ledger/ledgerd/internal/limit"
)

// Role is a set of rights.
type Role string

// The roles. A declassifier is a receiver that may also declassify, and an admin is everything.
const (
	RoleReceiver     Role = "receiver"
	RoleDeclassifier Role = "declassifier"
	RoleAuditor      Role = "auditor"
	RoleMetrics      Role = "metrics"
	RoleAdmin        Role = "admin"
)

// Roles lists every role.
var Roles = []Role{RoleReceiver, RoleDeclassifier, RoleAuditor, RoleMetrics, RoleAdmin}

// SecretHash stands for a token or an invite, in hex. The secret itself is never stored.
type SecretHash string

// HashSecret hashes a token or an invite's secret.
func HashSecret(secret string) SecretHash {
	sum := sha256.Sum256([]byte(secret))
	return SecretHash(hex.EncodeToString(sum[:]))
}

// NewSecret makes a token. Its prefix lets secret scanners know one.
func NewSecret() string { return "ldg_" + rand.Text() }

// Token is what the ledger knows of a bearer token.
type Token struct {
	Name  string `json:"name"`
	Roles []Role `json:"roles"`
	// Recipients is sorted.
	Recipients []string   `json:"recipients,omitempty"`
	Hash       SecretHash `json:"hash"`
	CreatedAt  time.Time  `json:"createdAt"`
}

var tokenName = regexp.MustCompile(`^[\pL\pN][^\p{C}]*$`)

// Check says what is wrong with a token that is about to be created.
func (t *Token) Check() error {
	if err := limit.Name("the token's name", t.Name); err != nil {
		return err
	}
	if !tokenName.MatchString(t.Name) {
		return fmt.Errorf("the token's name %q must start with a letter or digit, and have no control characters", t.Name)
	}
	if len(t.Roles) == 0 {
		return fmt.Errorf("the token needs a role, out of %v", Roles)
	}
	for _, role := range t.Roles {
		if !slices.Contains(Roles, role) {
			return fmt.Errorf("there is no role %q; the roles are %v", role, Roles)
		}
	}
	acts := slices.Contains(t.Roles, RoleReceiver) || slices.Contains(t.Roles, RoleDeclassifier)
	switch {
	case acts && len(t.Recipients) == 0:
		return errors.New("a receiver or declassifier needs at least one recipient")
	case len(t.Recipients) > 0 && (!acts || slices.Contains(t.Roles, RoleAdmin)):
		return fmt.Errorf("recipients would not limit a token with the roles %v; they go with receiver and declassifier", t.Roles)
	}
	for _, recipient := range t.Recipients {
		if err := limit.Name("a recipient", recipient); err != nil {
			return err
		}
	}
	return nil
}

// Has reports whether the token has the rights of a role.
func (t *Token) Has(role Role) bool {
	return slices.ContainsFunc(t.Roles, func(r Role) bool {
		return r == role || r == RoleAdmin || r == RoleDeclassifier && role == RoleReceiver
	})
}

// Covers reports whether the token may act for a recipient.
func (t *Token) Covers(recipient string) bool {
	_, named := slices.BinarySearch(t.Recipients, recipient)
	return named && t.Has(RoleReceiver) || t.Has(RoleAdmin)
}

// Token returns the token with this hash, or nil.
func (a *Admin) Token(hash SecretHash) *Token { return a.byHash[hash] }

func (a *Admin) indexTokens() {
	a.byHash = make(map[SecretHash]*Token, len(a.Tokens))
	for i := range a.Tokens {
		a.byHash[a.Tokens[i].Hash] = &a.Tokens[i]
	}
}

func (a *Admin) findToken(name string) int {
	return slices.IndexFunc(a.Tokens, func(t Token) bool { return t.Name == name })
}

func (e *edit) createToken(t Token) Result {
	if e.next.findToken(t.Name) >= 0 {
		return failed(Exists, "a token named %q exists; revoke it or choose another name", t.Name)
	}
	if other := e.next.Token(t.Hash); other != nil {
		return failed(Exists, "the token %q has this secret already", other.Name)
	}
	t.CreatedAt = e.stamp.Time.UTC()
	slices.Sort(t.Recipients)
	t.Recipients = slices.Compact(t.Recipients)
	e.next.Tokens = append(slices.Clone(e.next.Tokens), t)
	e.next.indexTokens()
	return e.revised("token_created", "name", t.Name, "roles", listText(t.Roles), "recipients", listText(t.Recipients))
}

func (e *edit) revokeToken(name string) Result {
	i := e.next.findToken(name)
	if i < 0 {
		return failed(NotFound, "no token is named %q", name)
	}
	e.next.Tokens = slices.Delete(slices.Clone(e.next.Tokens), i, i+1)
	if !slices.ContainsFunc(e.next.Tokens, func(t Token) bool { return t.Has(RoleAdmin) }) {
		return failed(Invalid, "%q is the only admin token; create another first", name)
	}
	e.next.indexTokens()
	// Whoever stole the token must not keep a way in through an invite made with it.
	e.next.Invites = slices.DeleteFunc(slices.Clone(e.next.Invites), func(i Invite) bool { return i.Principal == name })
	return e.revised("token_revoked", "name", name)
}

func listText[S ~string](list []S) string {
	text, _ := json.Marshal(append([]S{}, list...)) // strings always marshal
	return string(text)
}
