package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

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
		return nil, &limit.Error{What: file.Name(), Max: most, Unit: "bytes"}
	case trimmed(data) == "":
		return nil, fmt.Errorf("%s is empty", file.Name())
	}
	return data, nil
}

// trimmed is a file's text without what an editor puts around it.
func trimmed(data []byte) string {
	return string(bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF"))))
}

// readPolicy parses a policy file here, so that an error can name the file.
func readPolicy(path string) (text string, file *policy.File, err error) {
	data, err := readFile(path, limit.PolicyBytes)
	if err != nil {
		return "", nil, err
	}
	if file, err = policy.Parse(data); err != nil {
		return "", nil, fmt.Errorf("%s: %w", path, err)
	}
	return string(data), file, nil
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// confirmation guards an act that cannot be undone. It has no variable, which could linger in a
// shell and confirm the next act too.
type confirmation struct {
	Yes bool `noenv:"" short:"y" help:"Do not ask for confirmation."`
}

func (c confirmation) ask(question string) error {
	if c.Yes {
		return nil
	}
	if stdinClaimed || !isTerminal(os.Stdin) {
		return fmt.Errorf("nothing was written, since there is no terminal on which to ask: %s Add --yes to confirm", question)
	}
	fmt.Fprintf(os.Stderr, "%s Type yes to go on: ", question)
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	if !strings.EqualFold(strings.TrimSpace(answer), "yes") {
		return errors.New("nothing was written, since the answer was not yes")
	}
	return nil
}
