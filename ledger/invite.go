package ledger

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"

	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/pki"
)

const invitePrefix = "ldgjoin1_"

// invite is all that a new node needs. It pins the CA, so the secret goes to no one else.
type invite struct {
	CA     []byte   `json:"ca"`
	Peers  []string `json:"peers"`
	Secret string   `json:"secret"`
}

// NewInvite makes an invite's text, and the hash under which the ledger must be told of it.
func (n *Node) NewInvite() (text string, hash fsm.SecretHash) {
	i := invite{CA: n.dialer.CA[:], Peers: []string{n.cfg.RaftAddress}, Secret: rand.Text()}
	for _, id := range n.knownIDs() {
		if id != n.ID() {
			i.Peers = append(i.Peers, n.addressOf(id))
		}
	}
	data, _ := json.Marshal(i) // strings and bytes always marshal
	return invitePrefix + base64.RawURLEncoding.EncodeToString(data), fsm.HashSecret(i.Secret)
}

func parseInvite(text string) (i invite, err error) {
	encoded, ok := strings.CutPrefix(strings.TrimSpace(text), invitePrefix)
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	if !ok || err != nil || json.Unmarshal(data, &i) != nil || len(i.CA) != len(pki.Fingerprint{}) || len(i.Peers) == 0 {
		return i, errors.New("this is not an invite, or it is cut short: give the whole line that ledgerctl cluster invite prints")
	}
	return i, nil
}
