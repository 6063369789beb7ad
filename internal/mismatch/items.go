package mismatch

import (
	"bytes"
	"encoding/json/jsontext"
	"iter"
)

// pointerBudget bounds the work on pointers, each of which repeats the names above it.
const pointerBudget = 64 << 20

// An item is a member with its name, or an element, and where it is in a JSON text.
type item struct {
	pointer    jsontext.Pointer
	start, end int
}

// items yields every member and element of a JSON text, inner ones first.
func items(text []byte) iter.Seq[item] {
	return func(yield func(item) bool) {
		d := jsontext.NewDecoder(bytes.NewBuffer(text))
		// starts holds, for each open container, where its current item began.
		var starts []int
		for spent := 0; spent < pointerBudget; {
			token, err := d.ReadToken()
			if err != nil {
				return
			}
			offset := int(d.InputOffset())
			switch token.Kind() {
			case '{', '[':
				starts = append(starts, offset)
				continue
			case '}', ']':
				starts = starts[:len(starts)-1]
			}
			kind, tokens := d.StackIndex(d.StackDepth())
			if len(starts) == 0 || kind == '{' && tokens%2 == 1 {
				continue
			}
			found := item{d.StackPointer(), starts[len(starts)-1], offset}
			starts[len(starts)-1], spent = offset, spent+len(found.pointer)
			if !yield(found) {
				return
			}
		}
	}
}

// cut appends compact text to dst, less the item. Any item but a first begins with its own comma.
func (i item) cut(dst, text []byte) []byte {
	if text[i.start] != ',' && text[i.end] == ',' {
		i.end++
	}
	return append(append(dst, text[:i.start]...), text[i.end:]...)
}
