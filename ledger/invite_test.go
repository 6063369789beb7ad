package ledger

import (
	"encoding/base64"
	"testing"

	"github.com/replay-ledger/ledgerd/internal/pki"
)

func FuzzInvite(f *testing.F) {
	ca := base64.StdEncoding.EncodeToString(make([]byte, len(pki.Fingerprint{})))
	f.Add([]byte(`{"ca":"` + ca + `","peers":["a:1"],"secret":"s"}`))
	f.Add([]byte(`{"ca":"AA==","peers":[]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, text := range []string{string(data), invitePrefix + base64.RawURLEncoding.EncodeToString(data)} {
			if i, err := parseInvite(text); err == nil && (len(i.CA) != len(pki.Fingerprint{}) || len(i.Peers) == 0) {
				t.Errorf("accepted %+v, which pins no CA or names no peer", i)
			}
		}
	})
}
