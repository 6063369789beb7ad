package main

import (
	"cmp"
	"fmt"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/cmdline"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/mismatch"
	"github.com/replay-ledger/ledgerd/internal/policy"
	"github.com/replay-ledger/ledgerd/internal/render"
	"github.com/replay-ledger/ledgerd/internal/verdict"
)

type verifyCommand struct {
	Policy string `required:"" placeholder:"FILE" help:"A policy that has the receiver and its issuers."`
	delivery
	At cmdline.Time `placeholder:"TIME" help:"Judge the envelope at this time instead of now."`
}

func (c *verifyCommand) Run(out *output) error {
	receiver, err := c.receiver()
	if err != nil {
		return err
	}
	message, err := readFile(c.MessageFile, limit.MessageBytes)
	if err != nil {
		return err
	}
	v, err := receiver.Verify(message, []string{*cmp.Or(c.Extensions, &receiver.ExtensionURI)}, c.Purpose)
	if err != nil {
		return err
	}
	resp := new(ledgerv1.AuthorizeResponse)
	verdict.Fill(resp, receiver, &v)
	if now, claims := c.At.Or(time.Now()), v.Claims; v.Outcome == envelope.Authorized {
		if v.Reason = envelope.CheckTime(claims.IssuedAt, claims.ValidUntil, now, receiver.MaxLifetime); v.Reason != "" {
			verdict.Reject(resp, v.Reason, envelope.ExplainTime(v.Reason, claims.IssuedAt, claims.ValidUntil, now, receiver.MaxLifetime))
		}
	}
	if resp.Outcome != string(envelope.Authorized) {
		err = errRefused
	}
	return cmp.Or(out.answer(resp, func() {
		render.Verdict(out, resp)
		advise(out, receiver, message, &v)
	}), err)
}

func (c *verifyCommand) receiver() (*envelope.Receiver, error) {
	_, file, err := readPolicy(c.Policy)
	if err != nil {
		return nil, err
	}
	compiled, err := policy.Compile(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", nameOf(c.Policy), err)
	}
	switch receiver := compiled.Receiver(c.Recipient); {
	case receiver == nil:
		var recipients []string
		for _, r := range file.Receivers {
			recipients = append(recipients, r.Recipient)
		}
		return nil, fmt.Errorf("%s has no receiver %q; it has %s", nameOf(c.Policy), c.Recipient, cmp.Or(render.Names(recipients), "none"))
	case receiver.Profile == envelope.External:
		return nil, fmt.Errorf("receiver %q has the external profile, so it verifies envelopes itself", c.Recipient)
	default:
		return &receiver.Receiver, nil
	}
}

// advise adds what can be worked out with the message at hand, which the ledger's detail never quotes.
func advise(out *output, receiver *envelope.Receiver, message []byte, v *envelope.Verdict) {
	switch {
	case v.Reason == envelope.PayloadMismatch:
		cause := mismatch.Cause(message, receiver.MetadataKey, v.Claims.Digest)
		fmt.Fprintf(out, "Cause: %s.\n", render.Text(cmp.Or(cause, "not one of the usual ones; a value was changed or removed, or several things at once")))
		where := "--profile " + string(receiver.Profile)
		if receiver.MetadataKey != receiver.Profile.Defaults().MetadataKey {
			where = "--metadata-key " + render.Name(receiver.MetadataKey)
		}
		fmt.Fprintf(out, "Compare what the signer hashed with: ledgerctl envelope digest --canonical %s MESSAGE_FILE\n", where)
	case v.Outcome == envelope.EnvelopeRequired:
		if cause := mismatch.Misplaced(message, receiver.MetadataKey); cause != "" {
			fmt.Fprintf(out, "Cause: %s.\n", render.Text(cause))
		}
	case v.Reason == envelope.Expired || v.Reason == envelope.NotYetValid:
		fmt.Fprintf(out, "All else holds. To judge it as of its issue, add --at %s\n", v.Claims.IssuedAt.Format(time.RFC3339Nano))
	case v.Outcome == envelope.Authorized && v.Reason == "":
		fmt.Fprintln(out, "Nothing was consumed. Only the ledger can tell whether this is a replay, and what labels it inherits.")
	}
}
