package audit

import (
	"bytes"
	"strconv"

	"golang.org/x/mod/sumdb/tlog"
)

// ExportHeader returns the first line of an export of the records [from, to) of a log of this size.
// The rest of the file is their lines.
func ExportHeader(signerKey string, from, to, size uint64, hashes tlog.HashReader) (line []byte, err error) {
	h := header{Format: FormatExport, From: from, Count: to - from}
	if h.Before, err = readCover(0, from, hashes); err != nil {
		return nil, err
	}
	if h.After, err = readCover(to, size, hashes); err != nil {
		return nil, err
	}
	return h.sign(signerKey, size, hashes)
}

// verifyExport rebuilds the tree from the lines, and keeps none of them.
func (v *verification) verifyExport() error {
	h, signed := v.header, v.report.Checkpoint
	var tree Tree
	if !tree.skipTo(h.From, h.Before) {
		return failf("the header's hashes do not fit its range")
	}
	v.since.see(&tree)
	var stored []tlog.Hash
	err := v.eachLine(func(line []byte) error {
		position, ok := positionOf(line)
		switch {
		case !ok:
			return failf("line %d is not a record", v.lineNumber)
		case position != tree.size:
			return failf("line %d holds record %d where record %d belongs: records were removed, added or reordered", v.lineNumber, position, tree.size)
		}
		stored = tree.Append(line, stored[:0])
		v.since.see(&tree)
		return v.noteRestore(line)
	})
	if err != nil {
		return err
	}
	if !tree.skipTo(signed.Size, h.After) || tree.Root() != signed.Root {
		return failf("the records do not hash to the signed root: at least one was changed")
	}
	v.since.see(&tree)
	return nil
}

// positionOf reads a line's position without parsing the rest. Inside a string a quote is escaped,
// and no object that could have a member of this name comes after it.
func positionOf(line []byte) (position uint64, ok bool) {
	const name = `"position":`
	i := bytes.LastIndex(line, []byte(name))
	if i < 0 {
		return 0, false
	}
	digits, _, _ := bytes.Cut(line[i+len(name):], []byte(","))
	position, err := strconv.ParseUint(string(digits), 10, 64)
	return position, err == nil
}

func (v *verification) noteRestore(line []byte) error {
	if !bytes.HasPrefix(line, []byte(`{"action":"`+ActionRestore+`",`)) {
		return nil
	}
	r, err := ParseLine(line)
	if err != nil {
		return failf("line %d: %v", v.lineNumber, err)
	}
	v.report.Restores = append(v.report.Restores, Restore{r.Position, r.Details["old_origin"]})
	return nil
}
