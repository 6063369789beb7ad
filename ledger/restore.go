package ledger

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/ledger/internal/raftlog"
)

// Restore makes a ledger of one node in an empty folder, from a backup. It begins a new epoch, with
// a new CA, checkpoint origin and admin token, and consumes nothing until it is resumed.
func Restore(dir string, backup io.Reader) (adminToken string, err error) {
	return found(dir, func(o fsm.Options) (*fsm.Machine, error) { return unpack(o, backup) })
}

func unpack(o fsm.Options, archive io.Reader) (*fsm.Machine, error) {
	staged, err := fsm.Stage(o, archive)
	if err != nil {
		return nil, err
	}
	return staged.Open()
}

// RestoreFolder is Restore from the folder of a stopped node that survived its cluster.
//
// It applies the whole of that node's Raft log. The last entries may have been answered on the
// strength of this copy; if they were not, keeping them only spends more keys.
func RestoreFolder(dir, survivor string) (adminToken string, err error) {
	log, _, err := inspect(survivor)
	if err != nil {
		return "", err
	}
	defer log.Close()
	return found(dir, func(o fsm.Options) (*fsm.Machine, error) {
		machine, err := copyState(o, survivor)
		if err != nil {
			return nil, err
		}
		if err := applyLog(machine, log); err != nil {
			return nil, errors.Join(err, machine.Close())
		}
		return machine, nil
	})
}

func copyState(to fsm.Options, from string) (*fsm.Machine, error) {
	source, err := fsm.Open(offline(from))
	if err != nil {
		return nil, err
	}
	defer source.Close()
	if source.Applied().Index == 0 {
		return nil, fmt.Errorf("the node in %s never received the ledger", from)
	}
	archive, err := source.Export(context.Background())
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	return unpack(to, archive)
}

func applyLog(machine *fsm.Machine, log *raftlog.Store) error {
	first, _ := log.FirstIndex()
	last, _ := log.LastIndex()
	for index := max(first, log.Snapshot().Index+1, machine.Applied().Index+1); index <= last; index++ {
		var entry raft.Log
		if err := log.GetLog(index, &entry); err != nil {
			return err
		}
		if entry.Type == raft.LogCommand {
			if _, err := machine.Apply(index, entry.Data); err != nil {
				return err
			}
		}
	}
	return nil
}
