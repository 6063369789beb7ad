package fsm

import (
	"context"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/fsm/internal/provenance"
)

// QueryError says what is wrong with a question about the record log.
type QueryError = provenance.QueryError

// ErrNoRecords is the error of a bundle for a subject that has none.
const ErrNoRecords = provenance.ErrNoRecords

// query is view for a read that has an answer. Nothing waits inside it, since that would hold off
// the install of a snapshot. Positions stay good from one query to the next: an install only ever
// extends the log.
func query[T any](m *Machine, read func(*provenance.Log) (T, error)) (answer T, err error) {
	err = m.view(func(log *provenance.Log) error {
		answer, err = read(log)
		return err
	})
	return answer, err
}

// whenSpread pins a page, waits until patience ends for the labels on it to spread, and reads it.
func whenSpread[Req, Res any](ctx, patience context.Context, m *Machine, req Req,
	pin func(*provenance.Log, Req) (provenance.Page, error),
	read func(*provenance.Log, context.Context, Req, provenance.Page) (*Res, error),
) (*Res, error) {
	var pinned *provenance.Log
	page, err := query(m, func(log *provenance.Log) (provenance.Page, error) {
		pinned = log
		return pin(log, req)
	})
	if err != nil {
		return nil, err
	}
	pinned.AwaitSpread(patience, page.Wait)
	return query(m, func(log *provenance.Log) (*Res, error) { return read(log, ctx, req, page) })
}

// Provenance returns a page of a subject's records and labels. If changes are still spreading when
// patience ends, the answer says so.
func (m *Machine) Provenance(ctx, patience context.Context, req *ledgerv1.GetProvenanceRequest) (*ledgerv1.GetProvenanceResponse, error) {
	return whenSpread(ctx, patience, m, req, (*provenance.Log).PinProvenance, (*provenance.Log).Provenance)
}

// Lineage returns a page of a walk from a subject, with the same patience as Provenance.
func (m *Machine) Lineage(ctx, patience context.Context, req *ledgerv1.GetLineageRequest) (*ledgerv1.GetLineageResponse, error) {
	return whenSpread(ctx, patience, m, req, (*provenance.Log).PinLineage, (*provenance.Log).Lineage)
}

// Records returns a page of the log. A request that follows the log, and finds nothing up to its
// end, waits for a match until patience ends.
func (m *Machine) Records(patience context.Context, req *ledgerv1.ListRecordsRequest) (*ledgerv1.ListRecordsResponse, error) {
	for pageToken := req.PageToken; ; {
		var listed *provenance.Log
		var atEnd bool
		res, err := query(m, func(log *provenance.Log) (res *ledgerv1.ListRecordsResponse, err error) {
			listed = log
			res, atEnd, err = log.List(req, pageToken)
			return res, err
		})
		if err != nil || len(res.Records) > 0 || !atEnd || patience.Err() != nil {
			return res, err
		}
		listed.AwaitGrowth(patience, res.LogSize)
		pageToken = res.NextPageToken
	}
}

// SignedCheckpoint signs the record log's size and root.
func (m *Machine) SignedCheckpoint() (*ledgerv1.GetCheckpointResponse, error) {
	return query(m, func(log *provenance.Log) (res *ledgerv1.GetCheckpointResponse, err error) {
		key := m.Admin().CheckpointKey
		size, root := log.Head()
		res = &ledgerv1.GetCheckpointResponse{Origin: audit.Origin(key), Size: size, Root: root[:]}
		if res.VerifierKey, err = audit.VerifierKey(key); err != nil {
			return nil, err
		}
		res.Checkpoint, err = audit.SignCheckpoint(key, size, root)
		return res, err
	})
}

// Proof returns an inclusion or a consistency proof.
func (m *Machine) Proof(req *ledgerv1.GetProofRequest) (*ledgerv1.GetProofResponse, error) {
	return query(m, func(log *provenance.Log) (*ledgerv1.GetProofResponse, error) { return log.Proof(req) })
}

// Bundle returns the file that proves a subject's records offline.
func (m *Machine) Bundle(subject *ledgerv1.Subject) ([]byte, error) {
	return query(m, func(log *provenance.Log) ([]byte, error) { return log.Bundle(subject, m.Admin().CheckpointKey) })
}

// ExportRecords passes an export to send, piece by piece. A slow send holds up nothing else.
func (m *Machine) ExportRecords(req *ledgerv1.ExportRequest, send func(*ledgerv1.ExportResponse) error) error {
	var export *provenance.Export
	piece, err := query(m, func(log *provenance.Log) (header *ledgerv1.ExportResponse, err error) {
		export, header, err = log.BeginExport(req, m.Admin().CheckpointKey)
		return header, err
	})
	for err == nil {
		if err := send(piece); err != nil || export.Done() {
			return err
		}
		piece, err = query(m, func(log *provenance.Log) (*ledgerv1.ExportResponse, error) { return log.ContinueExport(export) })
	}
	return err
}
