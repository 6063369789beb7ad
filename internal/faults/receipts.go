package faults

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

const receiptBytes = 8

// receipts is what callers were told about the log: a file with a fingerprint at each position that
// an answer named.
type receipts struct {
	mu   sync.Mutex
	file *os.File
	// end is one past the highest position named.
	end uint64
}

func fingerprint(kind, messageID string) []byte {
	sum := sha256.Sum256([]byte(kind + " " + messageID))
	return sum[:receiptBytes]
}

// add ignores position 0, which stands for none.
func (r *receipts) add(position uint64, kind, messageID string) error {
	if position == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, err := r.match(position, kind, messageID); err != nil {
		return err
	}
	r.end = max(r.end, position+1)
	_, err := r.file.WriteAt(fingerprint(kind, messageID), int64(position*receiptBytes))
	return err
}

// match reports whether an answer named the position. It is an error if that was for another record.
func (r *receipts) match(position uint64, kind, messageID string) (named bool, err error) {
	var told, none [receiptBytes]byte
	if _, err := r.file.ReadAt(told[:], int64(position*receiptBytes)); err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	if told != none && !bytes.Equal(told[:], fingerprint(kind, messageID)) {
		return true, violation("position %d is the %s record of %q, and an earlier caller was told that it was theirs", position, kind, messageID)
	}
	return told != none, nil
}

// verify reads the whole log, and returns how many of its records an answer had named.
func (r *receipts) verify(ctx context.Context, c *cluster) (named int, err error) {
	var next uint64
	for record, err := range c.client.Records(ctx, &ledgerv1.ListRecordsRequest{PageSize: 1000}) {
		if err != nil {
			return 0, fmt.Errorf("reading the log: %w", err)
		}
		if record.Position != next {
			return 0, violation("record %d comes where record %d should", record.Position, next)
		}
		found, err := r.match(next, record.Kind, record.Subject.GetMessageId())
		if err != nil {
			return 0, err
		}
		if next++; found {
			named++
		}
	}
	if next < r.end {
		return 0, violation("the log has %d records, and a caller was told of record %d", next, r.end-1)
	}
	return named, nil
}

// converge waits until every member shows the same state hash, and returns the status that says so.
func (c *cluster) converge(ctx context.Context) (status *ledgerv1.GetStatusResponse, err error) {
	members := c.members()
	err = await(ctx, func() error {
		if status, err = members[0].admin.GetStatus(ctx, &ledgerv1.GetStatusRequest{}); err != nil {
			return err
		}
		for _, n := range status.Nodes {
			if !n.Reachable || n.StateHash != status.Nodes[0].StateHash || len(status.Nodes) != len(members) {
				return violation("the %d members do not reach one state hash: %v", len(members), status.Nodes)
			}
		}
		return nil
	})
	return status, err
}
