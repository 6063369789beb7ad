package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/gowebpki/jcs"
	"golang.org/x/mod/sumdb/tlog"
)

// The formats of the files that [Verify] takes. Both are JSON Lines that begin with a header.
const (
	// FormatExport is a range of the log: the records' own lines, one after another.
	FormatExport = "ledgerd-export"
	// FormatBundle is one subject's records and the policy records in force for them, each with
	// an inclusion proof.
	FormatBundle = "ledgerd-bundle"
)

const fileVersion = 1

// header is a file's first line. An extension line of its checkpoint holds a hash of the other
// members. Without that, anyone could cut records off an export and pass it off as a shorter range.
type header struct {
	Format     string `json:"format"`
	Version    int    `json:"version"`
	Checkpoint string `json:"checkpoint,omitempty"`
	// Count is the number of lines that follow.
	Count uint64 `json:"count"`

	// An export starts at position From. Before and After are the roots of the perfect subtrees that
	// hold the records on either side of it.
	From   uint64      `json:"from,omitempty"`
	Before []tlog.Hash `json:"before,omitempty"`
	After  []tlog.Hash `json:"after,omitempty"`

	// A bundle is about Subject, and is Cut if that has more records than it holds.
	Subject json.RawMessage `json:"subject,omitempty"`
	Cut     bool            `json:"cut,omitempty"`
}

func (h header) encode() ([]byte, error) {
	text, err := json.Marshal(h)
	if err != nil {
		return nil, err
	}
	return jcs.Transform(text)
}

// extension returns the checkpoint's line that vouches for h.
func (h header) extension() (string, error) {
	h.Checkpoint = ""
	text, err := h.encode()
	return fmt.Sprintf("header sha256:%x\n", sha256.Sum256(text)), err
}

// sign returns h's line, with a checkpoint of the tree of this size.
func (h header) sign(signerKey string, size uint64, hashes tlog.HashReader) ([]byte, error) {
	h.Version = fileVersion
	tree, err := LoadTree(size, hashes)
	if err != nil {
		return nil, err
	}
	extension, err := h.extension()
	if err != nil {
		return nil, err
	}
	if h.Checkpoint, err = signCheckpoint(signerKey, size, tree.Root(), extension); err != nil {
		return nil, err
	}
	line, err := h.encode()
	return append(line, '\n'), err
}

// openHeader returns the header on a line and its checkpoint, if verifierKey vouches for both.
func openHeader(line []byte, verifierKey string) (h header, c Checkpoint, err error) {
	if json.Unmarshal(line, &h) != nil || h.Format != FormatExport && h.Format != FormatBundle {
		return h, c, failf("the first line is not the header of an export or a bundle")
	}
	if h.Version != fileVersion {
		return h, c, failf("the file has version %d, and this program reads version %d", h.Version, fileVersion)
	}
	if c, err = OpenCheckpoint(h.Checkpoint, verifierKey); err != nil {
		return h, c, err
	}
	// Comparing the bytes leaves no room for a member that the decoder passed over.
	canonical, encodeErr := h.encode()
	extension, extensionErr := h.extension()
	if encodeErr != nil || extensionErr != nil || !bytes.Equal(canonical, line) ||
		!strings.HasPrefix(h.Checkpoint, c.text()+extension+"\n") {
		return h, c, failf("the header is not the one that the ledger signed")
	}
	return h, c, nil
}
