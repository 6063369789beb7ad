package audit

import (
	"fmt"

	"golang.org/x/mod/sumdb/tlog"
)

// since compares an earlier checkpoint with the trees that a file shows on its way.
type since struct {
	old *Checkpoint
	// root is the file's root at the old size, if it showed one.
	root *tlog.Hash
}

// openSince checks the signature of a checkpoint of the current epoch. One of an earlier epoch has
// a key that is not at hand, and counts only if the log itself names its origin.
func openSince(o Options, current Checkpoint) (since, error) {
	if o.Since == "" {
		return since{}, nil
	}
	old, err := ParseCheckpoint(o.Since)
	if err == nil && old.Origin == current.Origin {
		old, err = OpenCheckpoint(o.Since, o.Key)
	}
	if err != nil {
		return since{}, fmt.Errorf("the earlier checkpoint: %w", err)
	}
	s := since{old: &old}
	if old.Size == current.Size {
		s.root = &current.Root
	}
	return s, nil
}

func (s *since) see(t *Tree) {
	if s.old != nil && t.size == s.old.Size {
		root := t.Root()
		s.root = &root
	}
}

func (s *since) conclude(r *Report) error {
	if s.old == nil {
		return nil
	}
	if s.old.Origin != r.Checkpoint.Origin {
		if err := s.crossRestore(r); err != nil {
			return err
		}
	}
	switch {
	case s.old.Size > r.Checkpoint.Size:
		return errShrunk(*s.old, r.Checkpoint)
	case s.root == nil:
		return fmt.Errorf("this file cannot be compared with a checkpoint of %d records: use an export that starts at or before position %d and goes on to the end of the log",
			s.old.Size, s.old.Size)
	case *s.root != s.old.Root:
		return errRewritten(*s.old)
	}
	r.Since = s.old
	return nil
}

func (s *since) crossRestore(r *Report) error {
	for _, restore := range r.Restores {
		if restore.OldOrigin != s.old.Origin {
			continue
		}
		if s.old.Size > restore.Position {
			return failf("the earlier checkpoint is of epoch %q, which ended in a restore from a backup of %d records: it covers %d, so records %d to %d were lost",
				s.old.Origin, restore.Position, s.old.Size, restore.Position, s.old.Size-1)
		}
		r.notef("The earlier checkpoint is of epoch %q, which ended in a restore at position %d. Its records are all still in the log; its signature is by that epoch's key and was not checked.",
			s.old.Origin, restore.Position)
		return nil
	}
	if r.Whole {
		return failf("the earlier checkpoint is of %q, which is neither this ledger, %q, nor an epoch that it was restored from", s.old.Origin, r.Checkpoint.Origin)
	}
	return errOtherOrigin(*s.old, r.Checkpoint)
}

// VerifyConsistency checks that the log only grew from one signed checkpoint to a later one, given
// the RFC 6962 proof between their sizes.
func VerifyConsistency(verifierKey, earlier, later string, proof [][]byte) error {
	current, err := OpenCheckpoint(later, verifierKey)
	if err != nil {
		return err
	}
	s, err := openSince(Options{Key: verifierKey, Since: earlier}, current)
	switch {
	case err != nil:
		return err
	case s.old == nil:
		return failf("the earlier checkpoint is empty")
	case s.old.Origin != current.Origin:
		return errOtherOrigin(*s.old, current)
	case s.old.Size > current.Size:
		return errShrunk(*s.old, current)
	}
	hashes := make(tlog.TreeProof, len(proof))
	for i := range proof {
		if len(proof[i]) != tlog.HashSize {
			return failf("hash %d of the proof has %d bytes, not %d", i, len(proof[i]), tlog.HashSize)
		}
		hashes[i] = tlog.Hash(proof[i])
	}
	if tlog.CheckTree(hashes, int64(current.Size), current.Root, int64(s.old.Size), s.old.Root) != nil {
		return errRewritten(*s.old)
	}
	return nil
}

func errOtherOrigin(old, current Checkpoint) error {
	return failf("the earlier checkpoint is of %q and this log is %q: another ledger, or an epoch before a restore; verify a whole export against it to see which, and whether records were lost",
		old.Origin, current.Origin)
}

func errShrunk(old, current Checkpoint) error {
	return failf("the earlier checkpoint covers %d records and this log has only %d: records were removed, or the checkpoint is in fact the newer", old.Size, current.Size)
}

func errRewritten(old Checkpoint) error {
	return failf("the log's first %d records are not those that the earlier checkpoint covers: the log was rewritten", old.Size)
}
