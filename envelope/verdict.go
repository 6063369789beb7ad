package envelope

import (
	"fmt"
	"strconv"
	"strings"
)

// An Outcome is what a receiver tells the sender.
type Outcome string

const (
	// Authorized means, in this package, that every check that needs no clock or state passed.
	Authorized Outcome = "authorized"
	// ExtensionRequired means that the request's header did not activate the extension.
	ExtensionRequired Outcome = "extension_required"
	// EnvelopeRequired means that the message carries no envelope.
	EnvelopeRequired Outcome = "envelope_required"
	// EnvelopeRejected comes with a Reason.
	EnvelopeRejected Outcome = "envelope_rejected"
)

// A Reason says why an envelope was rejected.
type Reason string

// The reasons that Verify gives, in the order in which it checks them.
const (
	Malformed       Reason = "malformed"
	UntrustedIssuer Reason = "untrusted_issuer"
	BadSignature    Reason = "bad_signature"
	WrongRecipient  Reason = "wrong_recipient"
	WrongPurpose    Reason = "wrong_purpose"
	CallerDenied    Reason = "caller_denied"
	WrongContext    Reason = "wrong_context"
	WrongMessageID  Reason = "wrong_message_id"
	PayloadMismatch Reason = "payload_mismatch"
	LifetimeTooLong Reason = "lifetime_too_long"
)

// The reasons that take a clock, or the ledger's memory.
const (
	NotYetValid Reason = "not_yet_valid"
	Expired     Reason = "expired"
	Fenced      Reason = "fenced"
	Replayed    Reason = "replayed"
)

// A Verdict is the answer of Verify. It shares no memory with the message.
type Verdict struct {
	Outcome Outcome
	Reason  Reason
	// Detail says in words what differed. It never quotes the message's content.
	Detail string

	// Signed reports that a pinned key's signature held. The fields below are filled only then,
	// even if a later check failed.
	Signed bool
	Claims Claims
	// Envelope is the evidence that VerifyEvidence takes: the text of the compact JWS, or the
	// canonical JSON of an Agent Guild envelope.
	Envelope []byte
	// KeyThumbprint names the key that signed, as in RFC 7638.
	KeyThumbprint string
	// Labels are the message's dataTaint labels. The signature vouches for them only if the
	// outcome is Authorized.
	Labels []string
}

// A rejection is a failed check.
type rejection struct {
	reason Reason
	detail string
}

func (r *rejection) Error() string { return r.detail }

func reject(reason Reason, format string, args ...any) *rejection {
	return &rejection{reason, fmt.Sprintf(format, args...)}
}

// quote makes a sender's text fit for a detail: printable and short.
func quote(text string) string {
	const most = 120
	if len(text) <= most {
		return strconv.Quote(text)
	}
	return fmt.Sprintf("%q... (%d bytes)", strings.ToValidUTF8(text[:most], ""), len(text))
}

// quoteBoth quotes two texts that differ, so that clipping does not hide the difference.
func quoteBoth(a, b string) (string, string) {
	const lead = 40
	same := 0
	for same < len(a) && same < len(b) && a[same] == b[same] {
		same++
	}
	if same <= 2*lead {
		return quote(a), quote(b)
	}
	return "..." + quote(a[same-lead:]), "..." + quote(b[same-lead:])
}

func quoteList(texts []string) string {
	const most = 5
	if len(texts) == 0 {
		return "none"
	}
	var quoted []string
	for _, text := range texts[:min(len(texts), most)] {
		quoted = append(quoted, quote(text))
	}
	if len(texts) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(texts)-most))
	}
	return strings.Join(quoted, ", ")
}
