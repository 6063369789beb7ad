package work

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/replay-ledger/ledgerd/envelope"
)

// SignBare is Sign for filling a log with millions of records, for an Ed25519 jws sender. The
// envelope is as Sign would make it, but the message is tiny and already canonical. A record holds
// the envelope and none of the message, so it comes out the same at less cost.
func (s *Sender) SignBare(i uint64) ([]byte, error) {
	const claims = `{"caller":"` + Caller + `","contextProtocol":"%s","issuedAt":"%s","issuer":"%s","messageId":"%s","nonce":"%s",` +
		`"payloadDigest":"sha256:%x","profile":"jws/v1","purpose":"` + Purpose + `","recipient":"%s","validUntil":"%s"}`
	names, id, now, b64 := envelope.JWS.Defaults(), s.IDs.UUID(i), time.Now().UTC(), base64.RawURLEncoding
	message := `{"messageId":"` + id + `","parts":[{"text":"The usual, please."}],"role":"ROLE_USER"}`
	payload := fmt.Appendf(make([]byte, 0, 512), claims, names.ContextProtocol, now.Format(time.RFC3339), s.Signer.Issuer, id, rand.Text(),
		sha256.Sum256([]byte(message)), s.Recipient, now.Add(s.Lifetime).Format(time.RFC3339))

	out := fmt.Appendf(make([]byte, 0, 1024), `%s,"metadata":{"%s":"`, message[:len(message)-1], names.MetadataKey)
	token := len(out)
	out = b64.AppendEncode(out, []byte(`{"alg":"EdDSA","kid":"`+keyID+`","typ":"a2a-envelope+jws"}`))
	out = b64.AppendEncode(append(out, '.'), payload)
	signature := ed25519.Sign(s.secret, out[token:])
	return append(b64.AppendEncode(append(out, '.'), signature), `"}}`...), nil
}
