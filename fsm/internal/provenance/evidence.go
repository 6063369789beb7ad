package provenance

import (
	"bytes"
	"cmp"

	"golang.org/x/mod/sumdb/tlog"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
)

const (
	// A bundle is cut at this many records or bytes of lines.
	bundleRecords = 1000
	bundleBytes   = 8 << 20

	exportChunkBytes = 256 << 10
)

// ErrNoRecords is the error of a bundle for a subject that has none.
const ErrNoRecords = QueryError("the log has no record of this subject, and a bundle cannot prove an absence: use an export")

// Proof returns an RFC 6962 inclusion or consistency proof.
func (l *Log) Proof(req *ledgerv1.GetProofRequest) (*ledgerv1.GetProofResponse, error) {
	logSize := l.committed().size
	size := req.Size
	switch {
	case (req.Position == nil) == (req.OldSize == nil):
		return nil, badQuery("set either position or oldSize")
	case size == 0 || size > logSize:
		return nil, badQuery("size is %d: it must be a checkpoint's size, and the log has %d records", size, logSize)
	case req.GetPosition() >= size:
		return nil, badQuery("position %d is not in a tree of size %d", req.GetPosition(), size)
	case req.GetOldSize() > size:
		return nil, badQuery("oldSize %d is above size %d", req.GetOldSize(), size)
	}
	c := newCursor(l.db)
	var proof []tlog.Hash
	var err error
	if req.Position != nil {
		proof, err = tlog.ProveRecord(int64(size), int64(*req.Position), c)
	} else if *req.OldSize > 0 { // the empty tree is a prefix of all, and needs no proof
		proof, err = tlog.ProveTree(int64(size), int64(*req.OldSize), c)
	}
	res := new(ledgerv1.GetProofResponse)
	for i := range proof {
		res.Hashes = append(res.Hashes, proof[i][:])
	}
	return res, cmp.Or(c.close(), err)
}

// Bundle returns the file that proves a subject's records, signed with signerKey.
func (l *Log) Bundle(name *ledgerv1.Subject, signerKey string) ([]byte, error) {
	p := l.prefix(l.committed().size)
	b := audit.Bundle{Subject: name, Lines: map[uint64][]byte{}}
	size := 0
	add := func(position uint64) {
		if b.Lines[position] == nil {
			b.Lines[position] = bytes.Clone(p.line(position))
			size += len(b.Lines[position])
		}
	}
	for position := range p.positions(p.subject(idOf(name)), 0) {
		if b.Cut = len(b.Lines) >= bundleRecords || size >= bundleBytes; b.Cut {
			break
		}
		add(position)
		if p.parse(position, b.Lines[position]).Kind != audit.KindAuthorized {
			continue
		}
		if inForce, _, ok := p.last(policies, 0, position); ok {
			add(inForce)
		}
	}
	if len(b.Lines) == 0 {
		return nil, cmp.Or(p.close(), error(ErrNoRecords))
	}
	file, err := b.Sign(signerKey, p.size, p.cursor)
	return file, cmp.Or(p.close(), err)
}

// Export is an export under way. It holds nothing of the log, so it outlives a snapshot install.
type Export struct{ from, next, to uint64 }

// Done reports whether every record has been returned.
func (e *Export) Done() bool { return e.next == e.to }

// BeginExport returns the header of an export, signed with signerKey.
func (l *Log) BeginExport(req *ledgerv1.ExportRequest, signerKey string) (*Export, *ledgerv1.ExportResponse, error) {
	within := span{req.FromPosition, req.ToPosition, req.FromTime, req.ToTime}
	if err := within.check(); err != nil {
		return nil, nil, err
	}
	p := l.prefix(l.committed().size)
	from, to := within.resolve(p)
	from = min(from, to)
	header, err := audit.ExportHeader(signerKey, from, to, p.size, p.cursor)
	return &Export{from, from, to}, &ledgerv1.ExportResponse{Data: header, Total: to - from}, cmp.Or(p.close(), err)
}

// ContinueExport returns the next lines of e.
func (l *Log) ContinueExport(e *Export) (*ledgerv1.ExportResponse, error) {
	c := newCursor(l.db)
	data := make([]byte, 0, exportChunkBytes+lineBlockBytes)
	for position, line := range c.lines(e.next, e.to) {
		data, e.next = append(append(data, line...), '\n'), position+1
		if len(data) >= exportChunkBytes {
			break
		}
	}
	return &ledgerv1.ExportResponse{Data: data, Done: e.next - e.from, Total: e.to - e.from}, c.close()
}
