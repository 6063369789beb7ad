package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

// smallFileBytes bounds a key, a secret or a checkpoint.
const smallFileBytes = 64 << 10

var stdinClaimed bool

func claimStdin() error {
	if stdinClaimed {
		return errors.New("only one FILE can be -, since there is one standard input")
	}
	stdinClaimed = true
	return nil
}

func openFile(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, claimStdin()
	}
	return os.Open(path)
}

// nameOf is what an error calls a FILE.
func nameOf(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// readFile reads all of a file that is neither blank nor over a limit.
func readFile(path string, most int) ([]byte, error) {
	file, err := openFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(most)+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > most:
		return nil, &limit.Error{What: nameOf(path), Max: most, Unit: "bytes"}
	}
	return data, refuseBlank(path, data)
}

func refuseBlank(path string, data []byte) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return fmt.Errorf("%s is empty", nameOf(path))
	}
	return nil
}

// readText is readFile for what is not yet signed, and so may be saved with any byte order mark.
func readText(path string, most int) ([]byte, error) {
	saved, err := readFile(path, most)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	return text, cmp.Or(err, refuseBlank(path, text))
}

// readPolicy parses a policy file here, so that an error can name the file.
func readPolicy(path string) (text string, file *policy.File, err error) {
	data, err := readText(path, limit.PolicyBytes)
	if err != nil {
		return "", nil, err
	}
	if file, err = policy.Parse(data); err != nil {
		return "", nil, fmt.Errorf("%s: %w", nameOf(path), err)
	}
	return string(data), file, nil
}
