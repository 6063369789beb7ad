package audit

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

// maxLineBytes is above any line that the ledger's limits let it write, however much is escaped.
const maxLineBytes = 32 << 20

// ErrFailed is wrapped by every error which means that the evidence does not hold. Other errors
// mean that it could not be judged.
var ErrFailed = errors.New("verification failed")

func failf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrFailed, fmt.Sprintf(format, args...))
}

// Options says what to verify a file against.
type Options struct {
	// Key is the ledger's verifier key.
	Key string
	// Since, if set, is a checkpoint saved earlier. The file must show that the log has only grown
	// from it, which a whole export always can.
	Since string
	// Message, if set, is a message as it was on the wire. The file must be a bundle that holds an
	// authorization of exactly that message.
	Message []byte
}

// Report says what a file proved.
type Report struct {
	// Format is FormatExport or FormatBundle.
	Format     string     `json:"format"`
	Checkpoint Checkpoint `json:"checkpoint"`
	// Count is the number of records in the file.
	Count uint64 `json:"count"`
	// From is the position of an export's first record, and Whole says that it holds the entire log.
	From  uint64 `json:"from"`
	Whole bool   `json:"whole"`
	// Restores lists the restores among an export's records.
	Restores []Restore `json:"restores,omitempty"`
	// Since is what Options.Since said.
	Since *Checkpoint `json:"since,omitempty"`

	// Subject is what a bundle is about, and Records are its records in the order of the log.
	Subject *ledgerv1.Subject  `json:"-"`
	Records []*ledgerv1.Record `json:"-"`
	// Authorizations are those of a bundle's records whose issuer's signature was checked.
	Authorizations []Authorization `json:"authorizations,omitempty"`

	// Notes are sentences about what the file does not prove. Show them with the result.
	Notes []string `json:"notes,omitempty"`
}

// Restore is a point at which the ledger was restored from a backup.
type Restore struct {
	// Position is that of the restore's record, and so the number of records in the backup.
	Position  uint64 `json:"position"`
	OldOrigin string `json:"oldOrigin"`
}

func (r *Report) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

type verification struct {
	lines      *bufio.Scanner
	lineNumber int
	header     header
	since      since
	report     Report
}

// Verify checks an export or a bundle, offline. An export takes constant memory. A BOM, CRLF and
// blank lines are allowed; any other change fails with [ErrFailed].
func Verify(file io.Reader, o Options) (*Report, error) {
	v := verification{lines: bufio.NewScanner(file)}
	v.lines.Buffer(make([]byte, 256<<10), maxLineBytes)
	line, err := v.nextLine()
	if err != nil {
		return nil, err
	}
	if line == nil {
		return nil, failf("the file is empty")
	}
	h, signed, err := openHeader(line, o.Key)
	if err != nil {
		return nil, err
	}
	v.header = h
	v.report = Report{Format: h.Format, Checkpoint: signed, Count: h.Count, From: h.From,
		Whole: h.Format == FormatExport && h.Count == signed.Size}
	if v.since, err = openSince(o, signed); err != nil {
		return nil, err
	}
	switch {
	case h.Format == FormatBundle:
		err = v.verifyBundle(o.Message)
	case o.Message != nil:
		err = errors.New("a message can be checked against a bundle, and this file is an export")
	default:
		err = v.verifyExport()
	}
	if err == nil {
		err = v.since.conclude(&v.report)
	}
	if err != nil {
		return nil, err
	}
	return &v.report, nil
}

// nextLine returns the next line that is not blank, or nil at the end of the file.
func (v *verification) nextLine() ([]byte, error) {
	// After a read error the scanner hands out what it has, which would pass for a damaged line.
	for v.lines.Scan() && v.lines.Err() == nil {
		v.lineNumber++
		if line := trimLine(v.lines.Bytes()); len(line) > 0 {
			return line, nil
		}
	}
	if errors.Is(v.lines.Err(), bufio.ErrTooLong) {
		return nil, failf("line %d is over the limit of %d bytes", v.lineNumber+1, maxLineBytes)
	}
	return nil, v.lines.Err()
}

// eachLine calls check with the lines after the header, which must be as many as it says.
func (v *verification) eachLine(check func(line []byte) error) error {
	for seen := uint64(0); ; seen++ {
		line, err := v.nextLine()
		switch {
		case err != nil:
			return err
		case line == nil && seen < v.header.Count:
			return failf("the file is cut short: it has %d of the %d records that the ledger signed for", seen, v.header.Count)
		case line == nil:
			return nil
		case seen == v.header.Count:
			return failf("line %d was added after the %d records that the ledger signed for", v.lineNumber, seen)
		}
		if err := check(line); err != nil {
			return err
		}
	}
}
