package audit

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// Checkpoint commits to the first Size records of the log named Origin.
type Checkpoint struct {
	Origin string    `json:"origin"`
	Size   uint64    `json:"size"`
	Root   tlog.Hash `json:"root"`
}

func (c Checkpoint) text() string { return fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, c.Root) }

// NewKey makes a secret key that signs the checkpoints of the log named origin.
func NewKey(origin string) (signerKey string, err error) {
	signerKey, _, err = note.GenerateKey(rand.Reader, origin)
	if err != nil {
		return "", err
	}
	if _, err := note.NewSigner(signerKey); err != nil {
		return "", fmt.Errorf("origin %q must not be empty, or hold a space or a plus sign", origin)
	}
	return signerKey, nil
}

// Origin returns the name of the log that signerKey signs for, or "" if it is not a key.
func Origin(signerKey string) string {
	signer, err := note.NewSigner(signerKey)
	if err != nil {
		return ""
	}
	return signer.Name()
}

// VerifierKey returns the public half of signerKey.
func VerifierKey(signerKey string) (string, error) {
	signer, err := note.NewSigner(signerKey)
	if err != nil {
		return "", fmt.Errorf("checkpoint key: %w", err)
	}
	// NewSigner has checked the form: PRIVATE+KEY+name+hash+base64(algorithm, seed).
	secret, err := base64.StdEncoding.DecodeString(strings.SplitN(signerKey, "+", 5)[4])
	if err != nil {
		return "", fmt.Errorf("checkpoint key: %w", err)
	}
	return note.NewEd25519VerifierKey(signer.Name(), ed25519.NewKeyFromSeed(secret[1:]).Public().(ed25519.PublicKey))
}

// SignCheckpoint returns a C2SP checkpoint, as a signed note.
func SignCheckpoint(signerKey string, size uint64, root tlog.Hash) (string, error) {
	return signCheckpoint(signerKey, size, root, "")
}

func signCheckpoint(signerKey string, size uint64, root tlog.Hash, extension string) (string, error) {
	signer, err := note.NewSigner(signerKey)
	if err != nil {
		return "", fmt.Errorf("checkpoint key: %w", err)
	}
	signed, err := note.Sign(&note.Note{Text: Checkpoint{signer.Name(), size, root}.text() + extension}, signer)
	return string(signed), err
}

// OpenCheckpoint returns what a checkpoint says, if verifierKey signed it.
func OpenCheckpoint(signed, verifierKey string) (Checkpoint, error) {
	verifier, err := note.NewVerifier(trimSaved(verifierKey))
	if err != nil {
		return Checkpoint{}, errors.New(`the key is not a verifier key such as "ledgerctl audit key" prints`)
	}
	c, err := ParseCheckpoint(signed)
	if err != nil {
		return Checkpoint{}, err
	}
	if c.Origin != verifier.Name() {
		return Checkpoint{}, failf("the checkpoint is of %q and the key is of %q: another ledger, or another epoch of a restored one", c.Origin, verifier.Name())
	}
	if _, err := note.Open([]byte(trimSaved(signed)+"\n"), note.VerifierList(verifier)); err != nil {
		return Checkpoint{}, failf("the checkpoint is not signed by this key: %v", err)
	}
	return c, nil
}

// ParseCheckpoint returns what a checkpoint says, without checking who signed it.
func ParseCheckpoint(signed string) (Checkpoint, error) {
	lines := strings.SplitN(trimSaved(signed), "\n", 4)
	if len(lines) == 4 {
		size, sizeErr := strconv.ParseUint(lines[1], 10, 62)
		root, rootErr := tlog.ParseHash(lines[2])
		if sizeErr == nil && rootErr == nil {
			return Checkpoint{Origin: lines[0], Size: size, Root: root}, nil
		}
	}
	return Checkpoint{}, failf("not a checkpoint: it must have an origin, a size and a root hash on a line each, then a signature")
}

// trimSaved undoes what an editor or a shell does to text that it saves.
func trimSaved(text string) string {
	return strings.ReplaceAll(string(trimLine([]byte(text))), "\r\n", "\n")
}

func trimLine(line []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))) }
