// Package wire reads and edits A2A JSON as it was sent, without decoding it into Go values: a
// decoder would lose members and change numbers, and both are signed. It holds what the envelope
// and taint packages share, and uses no clock, disk or network.
package wire

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/replay-ledger/ledgerd/internal/limit"
)

// Mode says what a Reader refuses beyond bad syntax, bad Unicode and deep nesting.
type Mode bool

const (
	// Signed refuses whatever would let two different texts share a digest: a repeated name,
	// and a number that a float64 cannot carry.
	Signed Mode = true
	// Unsigned takes those as they come.
	Unsigned Mode = false
)

// A Reader walks one JSON value. Its first error sticks: from then on every method reports
// nothing more to read, and Close returns the error. Errors never quote the text.
type Reader struct {
	text    []byte
	mode    Mode
	err     error
	source  bytes.Buffer // jsontext reads a bytes.Buffer in place
	decoder jsontext.Decoder
	scalars []Span
	few     [fewScalars]Span // spares most texts from growing scalars
}

var readers = sync.Pool{New: func() any { return new(Reader) }}

// NewReader starts reading text. The caller must call Close.
func NewReader(text []byte, mode Mode) *Reader {
	r := readers.Get().(*Reader)
	r.reset(text, mode)
	return r
}

func (r *Reader) reset(text []byte, mode Mode) {
	r.text, r.mode, r.err, r.scalars = text, mode, nil, r.few[:0]
	r.source = *bytes.NewBuffer(text)
	if mode == Signed {
		r.decoder.Reset(&r.source)
	} else {
		r.decoder.Reset(&r.source, jsontext.AllowDuplicateNames(true))
	}
}

// Close checks that nothing follows the value, and returns the first error met. That is either
// a *limit.Error, or a phrase that reads on from the name of the text: "is not valid JSON".
func (r *Reader) Close() error {
	err := r.err
	if end := skipSpace(r.text, r.End()); err == nil && end < len(r.text) {
		err = fmt.Errorf("goes on after its JSON value, at byte %d", end)
	}
	r.reset(nil, Signed)
	readers.Put(r)
	return err
}

// Kind is the first byte of the next token, with '0' for any number. It is 0 after an error.
func (r *Reader) Kind() jsontext.Kind {
	if r.err != nil {
		return 0
	}
	return r.decoder.PeekKind()
}

// Start is the offset of the next token.
func (r *Reader) Start() int {
	at := skipSpace(r.text, r.End())
	if at < len(r.text) && (r.text[at] == ',' || r.text[at] == ':') {
		at = skipSpace(r.text, at+1)
	}
	return at
}

// End is the offset just past the last token read.
func (r *Reader) End() int { return int(r.decoder.InputOffset()) }

// Enter steps into the next value if it is of this kind, '{' or '['. Otherwise it skips the value.
func (r *Reader) Enter(kind jsontext.Kind) bool {
	if r.Kind() != kind {
		r.Skip()
		return false
	}
	r.delimiter()
	if r.decoder.StackDepth() > limit.MessageDepth {
		r.err = &limit.Error{What: "the message", Max: limit.MessageDepth, Unit: "levels of nesting"}
	}
	return r.err == nil
}

// More reports whether the object or array that was entered goes on, and leaves it if not.
func (r *Reader) More() bool {
	if kind := r.Kind(); kind == '}' || kind == ']' || kind == 0 {
		r.delimiter()
		return false
	}
	return true
}

// Text reads a string. It skips any other value, and reports false.
// The result may share memory with the text.
func (r *Reader) Text() ([]byte, bool) {
	if r.Kind() != '"' {
		r.Skip()
		return nil, false
	}
	quoted := r.note(r.scalar())
	return Unquote(quoted), quoted != nil
}

// Name reads a member's name.
func (r *Reader) Name() []byte { return Unquote(r.scalar()) }

// Value skips the next value and returns where it was.
func (r *Reader) Value() Span {
	start := r.Start()
	r.Skip()
	return Span{start, max(start, r.End())}
}

// Skip reads past the next value, checking all of it.
func (r *Reader) Skip() {
	switch kind := r.Kind(); kind {
	case '{', '[':
		r.Enter(kind)
		for r.More() {
			if kind == '{' {
				r.scalar()
			}
			r.Skip()
		}
	case '0':
		r.checkNumber(r.note(r.scalar()))
	case '"':
		r.note(r.scalar())
	default:
		r.scalar()
	}
}

// Canonical gains by standing in for all the values of a small text, and for the long ones of any.
const (
	fewScalars      = 128
	longScalarBytes = 32
)

// note remembers where the value that was just read is, if Canonical would gain by it.
func (r *Reader) note(value []byte) []byte {
	if len(value) >= longScalarBytes || len(value) > 0 && len(r.scalars) < fewScalars {
		r.scalars = append(r.scalars, Span{r.End() - len(value), r.End()})
	}
	return value
}

// Scalars lists, in order, strings and numbers that were read so far.
func (r *Reader) Scalars() []Span { return slices.Clone(r.scalars) }

// Unquote returns the text of a JSON string that a Reader has checked, and nil for nil.
func Unquote(quoted []byte) []byte {
	if quoted == nil {
		return nil
	}
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // it fails only on what the Reader refused
	return text
}

func (r *Reader) delimiter() {
	if r.err != nil {
		return
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		r.fail(err)
	}
}

func (r *Reader) scalar() []byte {
	if r.err != nil {
		return nil
	}
	value, err := r.decoder.ReadValue()
	if err != nil {
		r.fail(err)
		return nil
	}
	return value
}

// isShortDecimal reports whether a number has no exponent, and no more digits than every float64 carries.
func isShortDecimal(literal []byte) bool {
	const exactDigits = 15
	return len(literal) <= exactDigits && !bytes.ContainsAny(literal, "eE")
}

// checkNumber refuses a number that RFC 8785 cannot write, or an integer that it would write as
// another. A fraction is exempt, since whoever reads one expects it to be rounded.
func (r *Reader) checkNumber(literal []byte) {
	if r.mode == Unsigned || isShortDecimal(literal) {
		return
	}
	at := r.End() - len(literal)
	var scratch [32]byte
	number, err := strconv.ParseFloat(string(literal), 64)
	switch {
	case err != nil:
		r.err = fmt.Errorf("has a number too large for a 64-bit float at byte %d", at)
	case !bytes.ContainsAny(literal, ".eE") && !bytes.Equal(literal, strconv.AppendFloat(scratch[:0], number, 'f', -1, 64)):
		r.err = fmt.Errorf("has an integer at byte %d that RFC 8785 would round; send it as a string", at)
	}
}

// fail rewords jsontext's error, which quotes the text and the names on the way to it.
func (r *Reader) fail(err error) {
	at := int64(r.End())
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		at, err = syntax.ByteOffset, syntax.Err
	}
	problem := "is not valid JSON"
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		problem = "repeats a member name"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		problem = "is not valid JSON: it ends early"
	case bytes.HasPrefix(r.text, []byte("\ufeff")):
		problem = "is not valid JSON: it has a byte order mark"
	case strings.Contains(err.Error(), "surrogate"):
		problem = "has a lone surrogate"
	case strings.Contains(err.Error(), "UTF-8"):
		problem = "is not valid UTF-8"
	}
	r.err = fmt.Errorf("%s at byte %d", problem, at)
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func skipSpace(text []byte, at int) int {
	for at < len(text) && isSpace(text[at]) {
		at++
	}
	return at
}
