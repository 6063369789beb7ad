package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
)

// confirmation guards an act that cannot be undone.
type confirmation struct {
	Yes bool `short:"y" help:"Do not ask for confirmation."`
}

func (c confirmation) ask(question string) error {
	if c.Yes {
		return nil
	}
	if stdinClaimed || !isTerminal(os.Stdin) {
		return fmt.Errorf("nothing was written. %s There is no terminal on which to answer, so add --yes", question)
	}
	fmt.Fprintf(os.Stderr, "%s Type yes to go on: ", question)
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	if !strings.EqualFold(strings.TrimSpace(answer), "yes") {
		return errors.New("nothing was written, since the answer was not yes")
	}
	return nil
}
