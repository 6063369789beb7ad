package main

import (
	"errors"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/replay-ledger/ledgerd/taint"
)

// labels is a repeatable, comma-separated flag. A plain slice would take an unset shell variable
// for no label at all, and so record as clean what is not.
type labels []string

// Decode implements kong.MapperValue.
func (l *labels) Decode(ctx *kong.DecodeContext) error {
	var word string
	if err := ctx.Scan.PopValueInto("label", &word); err != nil {
		return err
	}
	given := kong.SplitEscaped(word, ',')
	if len(given) == 0 || slices.Contains(given, "") {
		return errors.New("a label is empty")
	}
	*l = append(*l, given...)
	return nil
}

// warn points out labels that look misspelt, since a guard matches them exactly.
func (l labels) warn() {
	for _, label := range l {
		if err := taint.CheckName(label); err != nil {
			note("Warning: %v", err)
		}
	}
}
