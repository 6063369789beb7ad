package gate

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/replay-ledger/ledgerd/internal/limit"
)

var errEventTooLong = &limit.Error{What: "an event", Max: replyBytes, Unit: "bytes"}

// A piece of an event stream is the data of a whole event, or a line that holds none. The order of
// an event's fields means nothing, so such a line need not wait for the data.
type piece struct {
	text   []byte
	isData bool
}

func (p piece) writeTo(out *bytes.Buffer) {
	if !p.isData {
		out.Write(p.text)
		out.WriteByte('\n')
		return
	}
	for line := range bytes.SplitSeq(p.text, []byte("\n")) {
		out.WriteString("data: ")
		out.Write(line)
		out.WriteByte('\n')
	}
	out.WriteByte('\n')
}

// An eventReader reads server-sent events, as many at a time as have arrived.
type eventReader struct {
	lines *bufio.Scanner
	// searched is how much of the unread input is known to hold no line's end.
	searched       int
	begun, afterCR bool
	// data is that of the event being read, or nil. While borrowed, it lies in the scanner's buffer.
	data     []byte
	borrowed bool
	pieces   []piece
}

func newEventReader(source io.Reader) *eventReader {
	r := &eventReader{lines: bufio.NewScanner(source)}
	r.lines.Buffer(make([]byte, 0, copyBytes), replyBytes)
	r.lines.Split(r.wholeLines)
	return r
}

func (r *eventReader) wholeLines(unread []byte, atEOF bool) (int, []byte, error) {
	end := len(unread)
	if !atEOF {
		if end = bytes.LastIndexAny(unread[r.searched:], "\r\n") + 1; end > 0 {
			end += r.searched
		}
	}
	if r.searched = len(unread) - end; end == 0 {
		return 0, nil, nil
	}
	return end, unread[:end], nil
}

// next returns pieces that are good until it is called again. They count even with an error, which
// is io.EOF at the stream's end.
func (r *eventReader) next() ([]piece, error) {
	r.pieces = r.pieces[:0]
	if r.borrowed {
		r.data, r.borrowed = bytes.Clone(r.data), false
	}
	if !r.lines.Scan() {
		err := r.lines.Err()
		if errors.Is(err, bufio.ErrTooLong) {
			return nil, errEventTooLong
		} else if err != nil {
			return nil, err
		}
		if r.data != nil {
			r.line(nil) // some clients take an event that lacks its blank line
		}
		return r.pieces, io.EOF
	}
	text := r.lines.Bytes()
	if !r.begun {
		text, r.begun = bytes.TrimPrefix(text, byteOrderMark), true
	}
	for upToLF := range bytes.Lines(text) {
		r.split(upToLF)
	}
	if len(r.data) > replyBytes {
		return r.pieces, errEventTooLong
	}
	return r.pieces, nil
}

// split reads text in which only the last byte may be a line feed. A line may also end in CR or CRLF.
func (r *eventReader) split(text []byte) {
	for len(text) > 0 {
		if r.afterCR && text[0] == '\n' {
			r.afterCR = false
			return
		}
		var line []byte
		line, text, r.afterCR = bytes.Cut(text, []byte("\r"))
		r.line(bytes.TrimSuffix(line, []byte("\n")))
	}
}

func (r *eventReader) line(line []byte) {
	// A client that trims lines, or the stream's first, must not find data where the gate saw none.
	name, value, _ := bytes.Cut(line, []byte(":"))
	isData := string(bytes.TrimSpace(bytes.TrimLeft(name, "\ufeff"))) == "data"
	value = bytes.TrimPrefix(value, []byte(" "))
	switch {
	case len(line) == 0 && r.data != nil:
		r.pieces = append(r.pieces, piece{r.data, true})
		r.data, r.borrowed = nil, false
	case !isData:
		r.pieces = append(r.pieces, piece{text: line})
	case r.data != nil:
		r.data, r.borrowed = append(append(r.data, '\n'), value...), false
	case len(value) == 0:
		r.data = []byte{}
	default:
		r.data, r.borrowed = value[:len(value):len(value)], true
	}
}
