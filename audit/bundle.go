package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

// Bundle is what goes into a bundle file.
type Bundle struct {
	Subject *ledgerv1.Subject
	// Lines holds, by position, the subject's records and the policy record before each authorization.
	Lines map[uint64][]byte
	// Cut says that the subject has further records.
	Cut bool
}

// proven is a line of a bundle: a record's own bytes, and their RFC 6962 inclusion proof.
type proven struct {
	Proof  tlog.RecordProof `json:"proof"`
	Record json.RawMessage  `json:"record"`
}

// encode does not pass the record through encoding/json, which would escape some of its text.
func (p proven) encode() []byte {
	line := appendList([]byte("{"), `"proof":[`, p.Proof, func(dst []byte, h tlog.Hash) []byte { return appendString(dst, h.String()) })
	return fmt.Appendf(line, `"record":%s}`, p.Record)
}

// Sign returns the bundle's file, with proofs in the tree of this size.
func (b Bundle) Sign(signerKey string, size uint64, hashes tlog.HashReader) ([]byte, error) {
	h := header{Format: FormatBundle, Count: uint64(len(b.Lines)), Subject: appendSubject(nil, b.Subject), Cut: b.Cut}
	file, err := h.sign(signerKey, size, hashes)
	if err != nil {
		return nil, err
	}
	for _, position := range slices.Sorted(maps.Keys(b.Lines)) {
		proof, err := tlog.ProveRecord(int64(size), int64(position), hashes)
		if err != nil {
			return nil, err
		}
		file = append(append(file, proven{proof, b.Lines[position]}.encode()...), '\n')
	}
	return file, nil
}

func (v *verification) verifyBundle(message []byte) error {
	report := &v.report
	report.Subject = new(ledgerv1.Subject)
	if err := protojson.Unmarshal(v.header.Subject, report.Subject); err != nil {
		return failf("the header's subject: %v", err)
	}
	var inForce *policy.Policy
	err := v.eachLine(func(line []byte) error {
		r, err := v.openProven(line)
		if err != nil {
			return err
		}
		report.Records = append(report.Records, r)
		switch {
		case r.Kind == KindAdmin && r.Action == ActionPolicy:
			inForce, err = policyOf(r)
		case !proto.Equal(r.Subject, report.Subject):
			err = failf("record %d is about another subject than the bundle", r.Position)
		case r.Kind == KindAuthorized:
			err = report.addAuthorization(r, inForce, message)
		}
		return err
	})
	if err != nil {
		return err
	}
	if message != nil && !slices.ContainsFunc(report.Authorizations, func(a Authorization) bool { return a.MessageMatches }) {
		return failf("the bundle holds no authorization of this message: it differs from what the issuer signed")
	}
	report.notef("A bundle proves that its records are in the log, not that the log has no others about this subject.")
	if v.header.Cut {
		report.notef("The subject has more records than a bundle holds. An export has them all.")
	}
	return nil
}

// openProven returns the record on a line, if it is in the signed tree and after those before it.
func (v *verification) openProven(line []byte) (*ledgerv1.Record, error) {
	var p proven
	if json.Unmarshal(line, &p) != nil || !bytes.Equal(p.encode(), line) {
		return nil, failf("line %d is not a record with its proof, as the ledger wrote it", v.lineNumber)
	}
	r, err := ParseLine(p.Record)
	if err != nil {
		return nil, failf("line %d: %v", v.lineNumber, err)
	}
	signed, earlier := v.report.Checkpoint, v.report.Records
	if tlog.CheckRecord(p.Proof, int64(signed.Size), signed.Root, int64(r.Position), tlog.RecordHash(p.Record)) != nil {
		return nil, failf("line %d: record %d is not in the signed log: it or its proof was changed", v.lineNumber, r.Position)
	}
	if len(earlier) > 0 && earlier[len(earlier)-1].Position >= r.Position {
		return nil, failf("line %d: record %d is repeated or out of order", v.lineNumber, r.Position)
	}
	return r, nil
}
