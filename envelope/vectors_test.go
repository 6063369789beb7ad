package envelope_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/envelope"
)

// A vector is a message from the deployed Agent Guild format, with its model-labelled outcome.
type vector struct {
	Name   string
	Now    time.Time
	Policy struct {
		Recipient       string
		Kinds, Issuers  []string
		ContextProtocol string `json:"context_protocol"`
	}
	Header  string `json:"extensions_header"`
	Message string `json:"message_json"`
	Expect  envelope.Outcome
	Why     string
}

// The vectors come from outside the project, so they are kept outside it.
func guildVectors(t testing.TB) []vector {
	text, err := os.ReadFile("../../shared/vectors/guild-v1.jsonl")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the Agent Guild vectors are not on this machine")
	}
	check(t, err)
	var vectors []vector
	for line := range bytes.Lines(text) {
		var v vector
		check(t, json.Unmarshal(line, &v))
		vectors = append(vectors, v)
	}
	return vectors
}

func (v *vector) receiver(t testing.TB) *envelope.Receiver {
	r := &envelope.Receiver{
		Recipient: v.Policy.Recipient, Profile: envelope.AgentGuild, Purposes: v.Policy.Kinds,
		ContextProtocol: v.Policy.ContextProtocol, Issuers: map[string]*envelope.Issuer{},
	}
	r.SetDefaults()
	for _, id := range v.Policy.Issuers {
		issuer, err := envelope.NewIssuer(id)
		check(t, err)
		r.Issuers[id] = issuer
	}
	return r
}

func TestGuildVectors(t *testing.T) {
	vectors := guildVectors(t)
	if len(vectors) < 42 {
		t.Fatalf("read only %d vectors", len(vectors))
	}
	for _, v := range vectors {
		t.Run(v.Name, func(t *testing.T) {
			got := judge(t, v.receiver(t), v.Message, []string{v.Header}, "", v.Now)
			t.Log(got.Reason, got.Detail)
			if got.Outcome != v.Expect {
				t.Errorf("got %s, want %s: %s", got.Outcome, v.Expect, v.Why)
			}
		})
	}
}
