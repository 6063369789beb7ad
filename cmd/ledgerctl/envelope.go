package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/cmdline"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/policy"
	"github.com/replay-ledger/ledgerd/internal/wholefile"
	"github.com/replay-ledger/ledgerd/taint"
)

type envelopeCommands struct {
	Keygen keygenCommand `cmd:"" help:"Make an issuer's key, and print what to put in the policy."`
	Digest digestCommand `cmd:"" help:"Print a message's digest, or the bytes that it is taken over."`
	Sign   signCommand   `cmd:"" help:"Print a message with a new envelope attached."`
	Verify verifyCommand `cmd:"" help:"Judge a message against a policy file, and explain a refusal. Consumes nothing."`
}

type keygenCommand struct {
	Algorithm string `enum:"Ed25519,ES256" default:"Ed25519" help:"Ed25519, or ES256 for the jws profile only."`
	Issuer    string `placeholder:"ID" help:"The issuer's id; the key's own did:key by default."`
	Kid       string `placeholder:"ID" help:"The key's id; its thumbprint by default."`
	File      string `arg:"" help:"A new file for the private key."`
}

func (c *keygenCommand) Run(out *output) error {
	key, err := envelope.GenerateKey(envelope.Algorithm(c.Algorithm), c.Kid)
	if err != nil {
		return err
	}
	issuer := policy.Issuer{ID: key.Public().DID()}
	if c.Issuer != "" {
		issuer = policy.Issuer{ID: c.Issuer, JWKS: policy.JWKS{Keys: []envelope.JWK{key.Public().JWK()}}}
	}
	if _, err := envelope.NewIssuer(issuer.ID, issuer.JWKS.Keys...); err != nil {
		return err
	}
	secret, err := key.PrivateJWK()
	if err != nil {
		return err
	}
	pinned := &policy.File{Issuers: []policy.Issuer{issuer}}
	entry, _, _ := strings.Cut(string(pinned.YAML()), "\nreceivers:")
	if c.File == "-" {
		note("Put this in the policy:\n%s", entry)
		fmt.Fprintf(out, "%s\n", secret)
		return nil
	}
	if err := wholefile.Create(c.File, append(secret, '\n')); err != nil {
		return err
	}
	return out.answer(pinned, func() {
		note("The private key is in %s, and its thumbprint is %s. Put this in the policy:", c.File, key.Public().Thumbprint())
		out.document(strings.TrimSpace(entry) + "\n")
	})
}

// placement says where in a message its envelope goes.
type placement struct {
	Profile     envelope.Profile `enum:"jws,agent-guild" default:"jws" help:"jws or agent-guild."`
	MetadataKey string           `placeholder:"KEY" help:"The envelope's metadata entry, if the policy changes it."`
	MessageFile string           `arg:"" help:"An A2A Message."`
}

func (p *placement) key() string { return cmp.Or(p.MetadataKey, p.Profile.Defaults().MetadataKey) }

type digestCommand struct {
	placement
	Canonical bool `help:"Print the bytes that are hashed instead, with no newline."`
}

func (c *digestCommand) Run(out *output) error {
	message, err := readFile(c.MessageFile, limit.MessageBytes)
	if err != nil {
		return err
	}
	canonical, err := envelope.Canonical(message, c.key())
	if err != nil {
		return err
	}
	for _, other := range []envelope.Profile{envelope.JWS, envelope.AgentGuild} {
		if found, _ := envelope.Extract(canonical, other.Defaults().MetadataKey); found != nil {
			note("Warning: the message has a %[1]s envelope, which counts as content here. To leave it out, use --profile %[1]s.", other)
		}
	}
	if c.Canonical {
		out.document(string(canonical))
		return nil
	}
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(canonical))
	return out.say(map[string]string{"digest": digest}, "%s", digest)
}

type signCommand struct {
	Key       string `required:"" placeholder:"FILE" help:"The issuer's private key, as a JWK."`
	Caller    string `required:"" placeholder:"ID" help:"Who may send the message."`
	Recipient string `required:"" placeholder:"ID" help:"Who may receive it."`
	Purpose   string `required:"" help:"What for."`
	Issuer    string `placeholder:"ID" help:"The issuer's id in the policy; the key's own did:key by default."`
	placement
	TTL             cmdline.Duration `name:"ttl" default:"5m" help:"How long the envelope is valid."`
	IssuedAt        cmdline.Time     `placeholder:"TIME" help:"When that starts; now by default."`
	Nonce           string           `help:"The nonce; a random one by default."`
	ContextProtocol string           `placeholder:"NAME" help:"The context protocol, if the policy changes it."`
	Label           labels           `complete:"untrusted-external,pii,secret" help:"A label to add to the message first. Repeatable."`
}

func (c *signCommand) Run(out *output) error {
	secret, err := readText(c.Key, smallFileBytes)
	if err != nil {
		return err
	}
	key, err := envelope.ParsePrivateKey(secret)
	if err != nil {
		return fmt.Errorf("%s: %w", nameOf(c.Key), err)
	}
	message, err := readText(c.MessageFile, limit.MessageBytes)
	if err != nil {
		return err
	}
	if len(c.Label) > 0 {
		c.Label.warn()
		if message, err = taint.AddToJSON(message, c.Label...); err != nil {
			return err
		}
	}
	issuedAt := c.IssuedAt.Or(time.Now().Truncate(time.Second))
	signed, err := (&envelope.Signer{Key: key, Issuer: c.Issuer, Profile: c.Profile}).SignMessage(message, c.key(), envelope.Claims{
		Caller: c.Caller, Recipient: c.Recipient, Purpose: c.Purpose, ContextProtocol: c.ContextProtocol, Nonce: c.Nonce,
		IssuedAt: issuedAt, ValidUntil: issuedAt.Add(time.Duration(c.TTL)),
	})
	if err != nil {
		return err
	}
	out.document(strings.TrimSpace(string(signed)) + "\n")
	return nil
}
