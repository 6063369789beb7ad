package wire

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
)

// A Span is a range of bytes in a text. The zero Span stands for something absent.
type Span struct{ Start, End int }

// In returns the span's bytes.
func (s Span) In(text []byte) []byte { return text[s.Start:s.End] }

// Empty reports whether the span covers nothing.
func (s Span) Empty() bool { return s.Start == s.End }

// WithComma widens the span of an object's member over the comma that must go when it does.
// An only member has none.
func (s Span) WithComma(text []byte) Span {
	if after := skipSpace(text, s.End); text[after] == ',' {
		return Span{s.Start, after + 1}
	}
	before := s.Start - 1
	for isSpace(text[before]) {
		before--
	}
	if text[before] == ',' {
		return Span{before, s.End}
	}
	return s
}

// Replace returns a copy of text with other bytes in the span's place.
func (s Span) Replace(text, with []byte) []byte {
	return slices.Concat(text[:s.Start], with, text[s.End:])
}

// SetMetadata returns a copy of a JSON object in which metadata[key] is value(old), where old is
// the entry as it was, or nil. No other byte changes, except that metadata is added if need be.
func SetMetadata(object []byte, key string, value func(old []byte) []byte) ([]byte, error) {
	metadata, err := findMember(object, "metadata")
	if err != nil {
		return nil, err
	}
	entries := metadata.value.In(object)
	if len(entries) == 0 || string(entries) == "null" {
		entries = []byte("{}")
	}
	entry, err := findMember(entries, key)
	if err != nil {
		return nil, fmt.Errorf("has metadata that %w", err)
	}
	var old []byte
	if !entry.value.Empty() {
		old = entry.value.In(entries)
	}
	return metadata.set(object, entry.set(entries, value(old))), nil
}

// A slot is where a member's value is, or where it would go.
type slot struct {
	value  Span
	prefix []byte // for a new member: the comma and the name
}

func (s slot) set(object, value []byte) []byte {
	return s.value.Replace(object, slices.Concat(s.prefix, value))
}

func findMember(object []byte, name string) (slot, error) {
	var found Span
	var comma []byte
	var repeated bool
	r := NewReader(object, Unsigned)
	isObject := r.Enter('{')
	end := r.End()
	for isObject && r.More() {
		wanted := string(r.Name()) == name
		if value := r.Value(); wanted {
			found, repeated = value, !found.Empty()
		}
		end, comma = r.End(), []byte{','}
	}
	switch err := r.Close(); {
	case err != nil:
		return slot{}, err
	case !isObject:
		return slot{}, errors.New("is not a JSON object")
	case repeated:
		return slot{}, fmt.Errorf("repeats the member %q", name)
	case !found.Empty():
		return slot{value: found}, nil
	}
	prefix, err := jsontext.AppendQuote(comma, name)
	if err != nil {
		return slot{}, fmt.Errorf("cannot take the name %q, which is not valid UTF-8", name)
	}
	return slot{value: Span{end, end}, prefix: append(prefix, ':')}, nil
}
