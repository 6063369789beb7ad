// Package render words the ledger's answers for people: lines, tables, trees and graphs.
//
// Ids, labels and reasons come from strangers, so every one passes through [Name] or [Text]. The
// functions here ignore write errors: give them a bufio.Writer, and check its Flush.
package render

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

// hidden reports whether a character could drive a terminal, reorder text, or go unseen.
func hidden(r rune) bool {
	return !strconv.IsPrint(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// hasHidden passes over printable ASCII without a call, since whole logs go through it.
func hasHidden(s string) bool {
	for _, r := range s {
		if (r < ' ' || r > '~') && hidden(r) {
			return true
		}
	}
	return false
}

// escape spells hidden characters as JSON does, but for those in keep.
func escape(s, keep string) string {
	if !hasHidden(s) {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		if !hidden(r) || strings.ContainsRune(keep, r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// Text makes prose safe to print within a line. Compact JSON keeps its meaning.
func Text(s string) string { return escape(s, "") }

// Lines is Text that keeps line breaks and tabs.
func Lines(s string) string { return escape(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t") }

// Name makes an id or a label safe to print, and quotes it if it could pass for more than one word
// or for a note of ours.
func Name(s string) string {
	if s != "" && !strings.ContainsAny(s, ` ,"\[]()`) && !hasHidden(s) {
		return s
	}
	return Text(strconv.Quote(s))
}

// Names lists ids or labels.
func Names(names []string) string {
	safe := make([]string, len(names))
	for i, name := range names {
		safe[i] = Name(name)
	}
	return strings.Join(safe, ", ")
}

// Subject names a message by its id alone, and says so when it is a task or an artifact.
func Subject(s *ledgerv1.Subject) string {
	switch {
	case s.GetArtifactId() != "":
		return "artifact " + Name(s.ArtifactId) + " of task " + Name(s.TaskId)
	case s.GetTaskId() != "":
		return "task " + Name(s.TaskId)
	}
	return Name(s.GetMessageId())
}

// Time is in UTC, to the second.
func Time(t *timestamppb.Timestamp) string { return t.AsTime().Format(time.RFC3339) }

// Count is a number with its noun, in the plural unless it is one.
func Count[N int | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Bytes is a size in binary units.
func Bytes(n uint64) string {
	if n < 1<<10 {
		return Count(n, "byte")
	}
	size, unit := float64(n)/(1<<10), 0
	for ; size >= 1<<10; unit++ {
		size /= 1 << 10
	}
	return fmt.Sprintf("%.1f %ciB", size, "KMGTPE"[unit])
}

// widestColumn keeps one very long cell from padding every row.
const widestColumn = 72

// Table aligns rows of cells that are safe already.
func Table(w io.Writer, indent string, rows [][]string) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			if width := utf8.RuneCountInString(cell); width <= widestColumn {
				widths[i] = max(widths[i], width)
			}
		}
	}
	for _, row := range rows {
		var line strings.Builder
		line.WriteString(indent)
		for i, cell := range row {
			fmt.Fprintf(&line, "%-*s  ", widths[i], cell)
		}
		fmt.Fprintln(w, strings.TrimRight(line.String(), " "))
	}
}
