package wire

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"strconv"

	"github.com/gowebpki/jcs"
)

// marker opens the stand-in for a value. RFC 8785 leaves DEL unescaped, and real
// messages seldom hold one.
const marker = 0x7f

// Canonical returns the RFC 8785 form of the value that spans part of text, less the bytes of
// omit. A Reader in Signed mode must have checked the text, and scalars is its Scalars.
//
// A value that is canonical already passes through jcs as a short numbered stand-in, and is put
// back afterwards. Values have no bearing on the order of members, so the result is the same. That
// spares jcs from rebuilding strings a byte at a time, and leaves an outline that messages share.
func Canonical(text []byte, value, omit Span, scalars []Span) ([]byte, error) {
	size := value.End - value.Start
	lifted := make([]Span, 0, 32)
	for _, s := range scalars {
		if value.holds(s) && !omit.holds(s) && isCanonical(s.In(text)) {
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

	canonical, err := transformShape(outline)
	switch {
	case err != nil:
		return nil, errors.New("has no RFC 8785 form") // the library's words quote the text
	case len(lifted) > 0 && bytes.Count(canonical, []byte{marker}) != len(lifted):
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

// isCanonical reports whether a valid JSON string or number is spelled as RFC 8785 spells it. It
// errs toward false.
func isCanonical(literal []byte) bool {
	if literal[0] == '"' {
		return isCanonicalString(literal)
	}
	return isCanonicalNumber(literal)
}

// A short decimal is the shortest spelling of its float, unless it has a zero to spare
// or is small enough to be given an exponent.
func isCanonicalNumber(literal []byte) bool {
	return isShortDecimal(literal) && string(literal) != "-0" &&
		(bytes.IndexByte(literal, '.') < 0 || literal[len(literal)-1] != '0' && !bytes.Contains(literal, []byte("0.000000")))
}

// Of the escapes, only \/ and some \u are not canonical.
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
