// Package mismatch finds out why a message does not have the digest that was signed. It undoes, one
// at a time, the changes that signers and relays are known to make, and names a cause only if
// undoing it gives the signed digest, so it never guesses.
package mismatch

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"iter"

	"github.com/replay-ledger/ledgerd/envelope"
)

// hashBudget bounds the search, which would otherwise be quadratic in the message's size.
const hashBudget = 512 << 20

// A candidate is what the signer may have hashed, and what that would mean.
type candidate struct {
	hashed []byte
	cause  string
}

// Cause says what happened to a message whose envelope names another digest, or returns "".
func Cause(message []byte, metadataKey string, signed [32]byte) string {
	canonical, err := envelope.Canonical(message, metadataKey)
	if err != nil {
		return ""
	}
	spent := 0
	for _, candidates := range []iter.Seq[candidate]{spellings(message, canonical, metadataKey), rewrites(canonical), additions(canonical)} {
		for c := range candidates {
			if sha256.Sum256(c.hashed) == signed {
				return c.cause
			}
			if spent += len(c.hashed); spent > hashBudget {
				return ""
			}
		}
	}
	return ""
}

// additions leaves out each member and element in turn. Canonical text stays so when one is cut out.
func additions(canonical []byte) iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		var without []byte
		for item := range items(canonical) {
			without = item.cut(without[:0], canonical)
			if !yield(candidate{without, fmt.Sprintf("%q was added after signing; without it the digest matches", item.pointer)}) {
				return
			}
		}
	}
}

// Misplaced says where the envelope is in a file that lacks one under metadataKey, or returns "".
func Misplaced(file []byte, metadataKey string) string {
	for item := range items(file) {
		switch name := item.pointer.LastToken(); {
		case name == metadataKey:
			return fmt.Sprintf("the file has an envelope at %q; give the A2A Message alone, with the envelope in its own metadata", item.pointer)
		case name == envelope.JWS.Defaults().MetadataKey, name == envelope.AgentGuild.Defaults().MetadataKey:
			return fmt.Sprintf("the file has an envelope under %q, which belongs to another profile or metadataKey than this receiver's", name)
		}
	}
	return ""
}

func replaceAll(text []byte, old, with string) []byte {
	return bytes.ReplaceAll(text, []byte(old), []byte(with))
}
