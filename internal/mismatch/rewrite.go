package mismatch

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/gowebpki/jcs"
	"golang.org/x/text/unicode/norm"

	"github.com/replay-ledger/ledgerd/taint"
)

const signLast = "; sign the message as it goes on the wire"

// rewrites undo what an SDK or a relay does to a message when it decodes and encodes it.
func rewrites(canonical []byte) iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		for _, c := range []candidate{
			{replaceAll(canonical, `"role":"ROLE_USER"`, `"role":"user"`), `the role was signed as "user" and sent as "ROLE_USER"` + signLast},
			{replaceAll(canonical, `"role":"user"`, `"role":"ROLE_USER"`), `the role was signed as "ROLE_USER" and sent as "user"` + signLast},
			{replaceAll(canonical, `"role":"ROLE_USER"`, `"role":1`), `the role was signed as the number 1 and sent as "ROLE_USER"` + signLast},
			{replaceAll(canonical, `\r\n`, `\n`), "line ends inside a string became CRLF after signing"},
			{norm.NFC.Bytes(canonical), "accented letters were decomposed (Unicode NFD) after signing"},
			{norm.NFD.Bytes(canonical), "accented letters were composed (Unicode NFC) after signing"},
			{replaceAll(canonical, "\u00a0", " "), "spaces became no-break spaces after signing, as copying from a web page makes them"},
		} {
			if !yield(c) {
				return
			}
		}
		var message map[string]any
		if json.Unmarshal(canonical, &message) != nil {
			return
		}
		for original, cause := range originals(message) {
			text, err := json.Marshal(original)
			if err == nil {
				text, err = jcs.Transform(text)
			}
			if err == nil && !yield(candidate{text, cause}) {
				return
			}
		}
	}
}

// originals yields messages that could have become this one.
func originals(message map[string]any) iter.Seq2[any, string] {
	with := func(name string, value any) map[string]any {
		changed := maps.Clone(message)
		changed[name] = value
		return changed
	}
	return func(yield func(any, string) bool) {
		if !yield(withoutEmpty(message), "members with empty values were added after signing"+signLast) {
			return
		}
		filled := maps.Clone(message)
		for name, empty := range map[string]any{"contextId": "", "taskId": "", "extensions": []any{}, "referenceTaskIds": []any{}} {
			if _, present := message[name]; !present {
				filled[name] = empty
				if !yield(with(name, empty), fmt.Sprintf("the empty member %q was signed and then left out%s", name, signLast)) {
					return
				}
			}
		}
		if !yield(filled, "members with empty values were signed and then left out"+signLast) {
			return
		}
		metadata, _ := message["metadata"].(map[string]any)
		for _, label := range []string{taint.UntrustedExternal, taint.PII, taint.Secret} {
			if !yield(with("metadata", taint.AddToMetadata(metadata, label)), fmt.Sprintf("the label %q was removed after signing", label)) {
				return
			}
		}
	}
}

func withoutEmpty(value any) any {
	switch v := value.(type) {
	case []any:
		kept := slices.Clone(v)
		for i := range kept {
			kept[i] = withoutEmpty(kept[i])
		}
		return kept
	case map[string]any:
		kept := map[string]any{}
		for name, member := range v {
			if !isEmpty(member) {
				kept[name] = withoutEmpty(member)
			}
		}
		return kept
	}
	return value
}

func isEmpty(value any) bool {
	switch v := value.(type) {
	case []any:
		return len(v) == 0
	case map[string]any:
		return len(v) == 0
	}
	return value == nil || value == ""
}
