package main

import (
	"bufio"
	"context"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/replay-ledger/ledgerd/internal/render"
	"github.com/replay-ledger/ledgerd/internal/wholefile"
)

// output is standard output. A write error is kept, and main reports it when it flushes.
type output struct {
	*bufio.Writer `kong:"-"`
	JSON          bool `name:"json" help:"Print the API's JSON instead of text for people."`
}

// answer prints a value as a line of JSON, or has forPeople word it.
func (o *output) answer(value any, forPeople func()) error {
	if !o.JSON {
		forPeople()
		return nil
	}
	var text jsontext.Value
	var err error
	if message, ok := value.(proto.Message); ok {
		text, err = protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message)
	} else {
		text, err = json.Marshal(value)
	}
	if err != nil {
		return err
	}
	// protojson varies its spaces from build to build.
	if err := text.Compact(); err != nil {
		return err
	}
	fmt.Fprintln(o, render.Text(string(text)))
	return nil
}

// say is answer for a line of text.
func (o *output) say(value any, format string, args ...any) error {
	return o.answer(value, func() { fmt.Fprintf(o, format+"\n", args...) })
}

// document prints a file's exact bytes, unless a terminal would act on them.
func (o *output) document(text string) {
	if isTerminal(os.Stdout) {
		text = render.Lines(text)
	}
	fmt.Fprint(o, text)
}

// saved is what a download left.
type saved struct {
	File    string `json:"file"`
	Bytes   uint64 `json:"bytes"`
	Records uint64 `json:"records,omitempty"`
}

// save gives a file, or standard output for -, what write produces, and reports it.
func (o *output) save(ctx context.Context, path, what string, write func(context.Context, io.Writer, *saved) error) error {
	result := &saved{File: path}
	if path == "-" {
		if isTerminal(os.Stdout) {
			return errors.New("standard output is a terminal; name a file, or redirect it")
		}
		return write(ctx, o, result)
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	if err := wholefile.Replace(path, func(w io.Writer) error { return write(ctx, w, result) }); err != nil {
		return fmt.Errorf("%s was not saved: %w", what, err)
	}
	size := render.Bytes(result.Bytes)
	if result.Records > 0 {
		size = render.Count(result.Records, "record") + ", " + size
	}
	return o.say(result, "Saved %s to %s (%s).", what, render.Name(path), size)
}

// interruptible is for a command that has something to finish or clear away when it is stopped.
// A second signal is not caught.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func progress(unit string) *render.Progress {
	if !isTerminal(os.Stderr) {
		return new(render.Progress)
	}
	return &render.Progress{Terminal: os.Stderr, Unit: unit}
}

// note tells the person something that is no part of the answer.
func note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, render.Lines(fmt.Sprintf(format, args...)))
}
