package wire

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gowebpki/jcs"
)

// marker opens the stand-in for a long string. RFC 8785 leaves DEL unescaped, and real
// messages seldom hold one.
const marker = 0x7f

// Canonical returns the RFC 8785 form of the value that spans part of text, less the bytes of
// omit. A Reader in Signed mode must have checked the text, and long is its LongStrings.
//
// jcs takes strings apart and rebuilds them a byte at a time, which is most of its cost. So a
// long string that is already canonical passes through jcs as a short numbered stand-in, and is
// put back afterwards. Values have no bearing on the order of members, so the result is the same.
func Canonical(text []byte, value, omit Span, long []Span) ([]byte, error) {
	size := value.End - value.Start
	lifted := make([]Span, 0, min(len(long), 16))
	for _, s := range long {
		if value.holds(s) && !omit.holds(s) && isCanonicalString(s.In(text)) {
			lifted = append(lifted, s)
			size -= s.End - s.Start - len(`"_1234567"`)
		}
	}

	outline := make([]byte, 0, size-(omit.End-omit.Start))
	at := value.Start
	copyUpTo := func(end int) {
		if gap := (Span{at, end}); !omit.Empty() && gap.holds(omit) {
			outline = append(outline, text[at:omit.Start]...)
			at = omit.End
		}
		outline = append(outline, text[at:end]...)
	}
	for i, s := range lifted {
		copyUpTo(s.Start)
		outline = append(strconv.AppendInt(append(outline, '"', marker), int64(i), 10), '"')
		at = s.End
	}
	copyUpTo(value.End)

	canonical, err := transform(outline)
	switch {
	case err != nil:
		return nil, errors.New("has no RFC 8785 form") // the library's words quote the text
	case len(lifted) == 0:
		return canonical, nil
	case bytes.Count(canonical, []byte{marker}) != len(lifted):
		return Canonical(text, value, omit, nil) // the text has markers of its own
	}
	return putBack(canonical, text, lifted), nil
}

// jcs builds a tree of up to 90 times the size of its input, so one message at the size limit could
// take most of a gibibyte. From this size on, jsontext's RFC 8785 writer is used, which builds none.
const largeOutlineBytes = 32 << 10

func transform(outline []byte) ([]byte, error) {
	if len(outline) < largeOutlineBytes {
		return jcs.Transform(outline)
	}
	value := jsontext.Value(outline)
	err := value.Canonicalize()
	return value, err
}

func putBack(outline, text []byte, lifted []Span) []byte {
	size := len(outline)
	for _, s := range lifted {
		size += s.End - s.Start
	}
	whole := make([]byte, 0, size)
	for range lifted {
		at := bytes.IndexByte(outline, marker)
		whole = append(whole, outline[:at-1]...)
		index := 0
		for at++; outline[at] != '"'; at++ {
			index = index*10 + int(outline[at]-'0')
		}
		whole = append(whole, lifted[index].In(text)...)
		outline = outline[at+1:]
	}
	return append(whole, outline...)
}

// isCanonicalString reports whether a valid JSON string is spelled as RFC 8785 spells it.
// It errs toward false: of the escapes, only \/ and some \u are not canonical.
func isCanonicalString(quoted []byte) bool {
	for {
		at := bytes.IndexByte(quoted, '\\')
		if at < 0 {
			return true
		}
		if quoted[at+1] == 'u' || quoted[at+1] == '/' {
			return false
		}
		quoted = quoted[at+2:]
	}
}

func (s Span) holds(inner Span) bool { return s.Start <= inner.Start && inner.End <= s.End }
