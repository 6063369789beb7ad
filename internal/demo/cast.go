package demo

import (
	"context"
	"fmt"
	"strings"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/policy"
	"github.com/replay-ledger/ledgerd/taint"
)

// The agents, by their recipient ids.
const (
	orders     = "agent://orders"
	webReader  = "agent://web-reader"
	summarizer = "agent://summarizer"
	planner    = "agent://planner"
	crm        = "agent://crm"
	buyer      = "agent://buyer"
	payments   = "agent://payments"
)

const issuer = "https://issuer.example"

// lifetime is long, so that the envelopes left for the user still work after lunch.
const lifetime = 24 * time.Hour

// purposes holds the one purpose that each agent accepts.
var purposes = map[string]string{
	orders: "place-order", webReader: "read", summarizer: "summarize", planner: "plan", crm: "look-up", buyer: "buy", payments: "pay",
}

// enrol pins a new issuer for every agent, and gives each a token.
func (d *demo) enrol(ctx context.Context) error {
	key, err := envelope.GenerateKey(envelope.Ed25519, "demo")
	if err != nil {
		return err
	}
	d.signer = &envelope.Signer{Key: key, Issuer: issuer}
	file := policy.File{Issuers: []policy.Issuer{{ID: issuer, JWKS: policy.JWKS{Keys: []envelope.JWK{key.Public().JWK()}}}}}
	for agent, purpose := range purposes {
		file.Receivers = append(file.Receivers, policy.Receiver{
			Recipient: agent, Profile: envelope.JWS, Issuers: []string{issuer}, Purposes: []string{purpose}, MaxLifetime: policy.Duration(lifetime),
		})
	}
	admin, err := d.cluster.Client(d.cluster.AdminToken)
	if err != nil {
		return err
	}
	defer admin.Close()
	if _, err := admin.Admin().ApplyPolicy(ctx, &ledgerv1.ApplyPolicyRequest{Policy: string(file.YAML())}); err != nil {
		return err
	}
	d.agents = map[string]*client.Client{}
	for agent := range purposes {
		role := "receiver"
		if agent == crm {
			role = "declassifier"
		}
		if d.agents[agent], _, err = d.newClient(ctx, admin, strings.TrimPrefix(agent, "agent://"), role, agent); err != nil {
			return err
		}
	}
	d.auditor, d.auditorToken, err = d.newClient(ctx, admin, "auditor", "auditor")
	return err
}

func (d *demo) newClient(ctx context.Context, admin *client.Client, name, role string, recipients ...string) (_ *client.Client, token string, err error) {
	resp, err := admin.Admin().CreateToken(ctx, &ledgerv1.CreateTokenRequest{Name: name, Roles: []string{role}, Recipients: recipients})
	if err != nil {
		return nil, "", err
	}
	c, err := d.cluster.Client(resp.Token)
	return c, resp.Token, err
}

// sign makes a message with an envelope, as its receiver gets it.
func (d *demo) sign(caller, recipient, id, text string, labels ...string) (r client.Request, err error) {
	message := fmt.Appendf(nil, `{"messageId":%q,"role":"ROLE_USER","parts":[{"text":%q}]}`, id, text)
	if len(labels) > 0 {
		if message, err = taint.AddToJSON(message, labels...); err != nil {
			return r, err
		}
	}
	now := time.Now()
	message, err = d.signer.SignMessage(message, "", envelope.Claims{
		Caller: caller, Recipient: recipient, Purpose: purposes[recipient], IssuedAt: now, ValidUntil: now.Add(lifetime),
	})
	return client.Request{Recipient: recipient, Message: message, Extensions: []string{envelope.JWS.Defaults().ExtensionURI}}, err
}
