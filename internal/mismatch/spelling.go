package mismatch

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"iter"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// spellings are the same message as a signer without RFC 8785 would write it.
func spellings(message, canonical []byte, metadataKey string) iter.Seq[candidate] {
	const fix = "; it must hash the RFC 8785 form"
	var htmlEscaped bytes.Buffer
	json.HTMLEscape(&htmlEscaped, canonical)
	asSent := withoutEnvelope(message, metadataKey)
	return slices.Values([]candidate{
		{asSent, "the signer hashed the members in the order and spelling in which they were sent, as JSON.stringify writes them" + fix},
		{asciiOnly(canonical), `the signer wrote characters outside ASCII as \u escapes, as Python's json.dumps does` + fix},
		{asciiOnly(spaced(canonical)), "the signer put spaces after commas and colons, as Python's json.dumps does" + fix},
		{asciiOnly(spaced(asSent)), "the signer left the members unsorted and put spaces between them, as Python's json.dumps does" + fix},
		{htmlEscaped.Bytes(), "the signer escaped <, > and &, as Go's json.Marshal does" + fix},
		{append(slices.Clip(canonical), '\n'), "the signer hashed a newline after the JSON, as echo and jq add"},
	})
}

// withoutEnvelope is the message in compact form and its own order, as it was before signing.
func withoutEnvelope(message []byte, metadataKey string) []byte {
	text := jsontext.Value(bytes.Clone(message))
	if text.Compact() != nil {
		return nil
	}
	metadata := jsontext.Pointer("/metadata")
	for i := range items(text) {
		if i.pointer == metadata.AppendToken(metadataKey) {
			text = i.cut(nil, text)
			break
		}
	}
	for i := range items(text) {
		if i.pointer == metadata && bytes.HasSuffix(text[:i.end], []byte(`"metadata":{}`)) {
			return i.cut(nil, text)
		}
	}
	return text
}

func spaced(compact []byte) []byte {
	text := jsontext.Value(bytes.Clone(compact))
	if text.Compact(jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true)) != nil {
		return nil
	}
	return text
}

func asciiOnly(text []byte) (escaped []byte) {
	for _, r := range string(text) {
		if r < utf8.RuneSelf {
			escaped = append(escaped, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}
