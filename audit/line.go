// Package audit defines what an auditor checks offline: a record's line, signed checkpoints, and
// the export and bundle files that tie lines to a checkpoint. It has no clock, disk or network.
package audit

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

// RecordVersion is the version of the lines that [AppendLine] writes.
const RecordVersion = 1

// The kinds of record.
const (
	KindAuthorized = "authorized"
	KindRefused    = "refused"
	KindDerived    = "derived"
	KindFlagged    = "flagged"
	KindAdmin      = "admin"
)

// The admin actions that verification understands.
const (
	// ActionPolicy has the whole policy from then on, as JSON, in its detail "policy".
	ActionPolicy = "policy"
	// ActionRestore starts an epoch. Its details are "old_origin", "old_size" and "old_root".
	ActionRestore = "restore"
)

const timeLayout = "2006-01-02T15:04:05.000000Z"

// AppendLine appends r's line to dst, without a newline. The line is RFC 8785 JSON with the
// proto's member names. Unset members are left out, except position and version.
//
// This encoding is frozen: every node must hash the same bytes for ever. A change needs a new
// RecordVersion. Members are written in the order that RFC 8785 sorts them.
func AppendLine(dst []byte, r *ledgerv1.Record) []byte {
	dst = append(dst, '{')
	dst = appendText(dst, `"action":`, r.Action)
	dst = appendText(dst, `"agent":`, r.Agent)
	dst = appendText(dst, `"caller":`, r.Caller)
	dst = appendList(dst, `"declassify":[`, r.Declassify, appendString)
	dst = appendDetails(dst, r.Details)
	dst = appendText(dst, `"digest":`, r.Digest)
	dst = appendText(dst, `"envelope":`, r.Envelope)
	dst = appendText(dst, `"issuer":`, r.Issuer)
	dst = appendText(dst, `"keyThumbprint":`, r.KeyThumbprint)
	dst = appendText(dst, `"kind":`, r.Kind)
	dst = appendList(dst, `"labels":[`, r.Labels, appendString)
	dst = appendList(dst, `"parents":[`, r.Parents, appendSubject)
	dst = append(strconv.AppendUint(append(dst, `"position":`...), r.Position, 10), ',')
	dst = appendText(dst, `"principal":`, r.Principal)
	dst = appendText(dst, `"profile":`, r.Profile)
	dst = appendText(dst, `"purpose":`, r.Purpose)
	dst = appendText(dst, `"reason":`, r.Reason)
	dst = appendText(dst, `"recipient":`, r.Recipient)
	if len(r.Salt) > 0 {
		dst = append(base64.StdEncoding.AppendEncode(append(dst, `"salt":"`...), r.Salt), `",`...)
	}
	if r.Subject != nil {
		dst = append(appendSubject(append(dst, `"subject":`...), r.Subject), ',')
	}
	if r.Suppressed > 0 {
		dst = append(strconv.AppendUint(append(dst, `"suppressed":`...), r.Suppressed, 10), ',')
	}
	if r.Time != nil {
		dst = append(r.Time.AsTime().AppendFormat(append(dst, `"time":"`...), timeLayout), `",`...)
	}
	return append(strconv.AppendUint(append(dst, `"version":`...), uint64(r.Version), 10), '}')
}

// ParseLine returns the record that line encodes, with its Line set.
func ParseLine(line []byte) (*ledgerv1.Record, error) {
	r := new(ledgerv1.Record)
	if err := protojson.Unmarshal(line, r); err != nil {
		return nil, fmt.Errorf("not a version %d record: %w", RecordVersion, err)
	}
	if r.Version != RecordVersion {
		return nil, fmt.Errorf("the record has version %d, and this program reads version %d", r.Version, RecordVersion)
	}
	r.Line = string(line)
	return r, nil
}

// WithoutParents returns a copy of a line that lacks its parents, for a reader that knows the one
// it wants and would rather not parse a thousand.
func WithoutParents(line []byte) []byte {
	start, end := bytes.LastIndex(line, []byte(`"parents":[{`)), bytes.LastIndex(line, []byte(`"position":`))
	if start < 0 || end < start {
		return slices.Clone(line)
	}
	return slices.Concat(line[:start], line[end:])
}

// Quote returns s as it is spelt inside a line, so that a scan can pass over lines without parsing them.
func Quote(s string) []byte { return appendString(nil, s) }

func appendText(dst []byte, name, value string) []byte {
	if value == "" {
		return dst
	}
	return append(appendString(append(dst, name...), value), ',')
}

func appendList[T any](dst []byte, opening string, items []T, appendItem func([]byte, T) []byte) []byte {
	if len(items) == 0 {
		return dst
	}
	dst = append(dst, opening...)
	for _, item := range items {
		dst = append(appendItem(dst, item), ',')
	}
	return append(closeWith(dst, ']'), ',')
}

func appendSubject(dst []byte, s *ledgerv1.Subject) []byte {
	dst = append(dst, '{')
	dst = appendText(dst, `"artifactId":`, s.GetArtifactId())
	dst = appendText(dst, `"messageId":`, s.GetMessageId())
	dst = appendText(dst, `"taskId":`, s.GetTaskId())
	return closeWith(dst, '}')
}

func appendDetails(dst []byte, details map[string]string) []byte {
	if len(details) == 0 {
		return dst
	}
	byUTF16 := func(a, b string) int { return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b))) }
	dst = append(dst, `"details":{`...)
	for _, name := range slices.SortedFunc(maps.Keys(details), byUTF16) {
		dst = append(appendString(dst, name), ':')
		dst = append(appendString(dst, details[name]), ',')
	}
	return append(closeWith(dst, '}'), ',')
}

// closeWith ends an object or an array, in place of the comma after its last item.
func closeWith(dst []byte, bracket byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket)
}

// appendString writes U+FFFD for a byte that is not UTF-8: an error here would halt every node.
func appendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for {
		n := plainPrefix(s)
		dst, s = append(dst, s[:n]...), s[n:]
		if s == "" {
			return append(dst, '"')
		}
		r, size := utf8.DecodeRuneInString(s)
		dst, s = appendRune(dst, r), s[size:]
	}
}

// plainPrefix counts the leading bytes of s that are ASCII and need no escape. Most of a line is
// such text, so it looks at eight bytes at a time.
func plainPrefix(s string) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; len(s)-n >= 8; n += 8 {
		b := s[n : n+8]
		w := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		// Each subtraction borrows into a high bit only if some byte is below what it subtracts.
		if (w|(w-ones*' ')|((w^ones*'"')-ones)|((w^ones*'\\')-ones))&highs != 0 {
			break
		}
	}
	for n < len(s) && s[n] >= ' ' && s[n] < utf8.RuneSelf && s[n] != '"' && s[n] != '\\' {
		n++
	}
	return n
}

func appendRune(dst []byte, r rune) []byte {
	switch r {
	case '"', '\\':
		return append(dst, '\\', byte(r))
	case '\b':
		return append(dst, `\b`...)
	case '\t':
		return append(dst, `\t`...)
	case '\n':
		return append(dst, `\n`...)
	case '\f':
		return append(dst, `\f`...)
	case '\r':
		return append(dst, `\r`...)
	}
	if r < ' ' {
		return fmt.Appendf(dst, `\u%04x`, r)
	}
	return utf8.AppendRune(dst, r)
}
