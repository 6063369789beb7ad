package ledger

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/pki"
	"github.com/replay-ledger/ledgerd/ledger/internal/peer"
	"github.com/replay-ledger/ledgerd/ledger/internal/raftlog"
)

// Init makes a new ledger of one node in an empty folder. It returns the admin token, which it also
// writes to AdminTokenFile.
func Init(dir string) (adminToken string, err error) {
	return found(dir, fsm.Create)
}

// offline is how a command that runs no node opens the state. It has nothing to halt but itself.
func offline(dir string) fsm.Options {
	return fsm.Options{Dir: dir, Fail: func(err error) { panic(explain(dir, err)) }}
}

// found begins an epoch on the state that open provides. It leaves the folder whole, or empty.
func found(dir string, open func(fsm.Options) (*fsm.Machine, error)) (adminToken string, err error) {
	if err := claimFolder(dir); err != nil {
		return "", err
	}
	// The log's lock keeps out another command that found the folder empty at the same moment.
	log, err := raftlog.Create(dir)
	if err != nil {
		return "", err
	}
	defer func() {
		if err = errors.Join(err, log.Close()); err != nil {
			err = errors.Join(err, emptyFolder(dir))
		}
	}()
	machine, err := open(offline(dir))
	if err != nil {
		return "", err
	}
	id, origin, adminToken := newNodeID(), "ledgerd/"+strings.ToLower(rand.Text()), fsm.NewSecret()
	index, err := beginEpoch(machine, id, origin, adminToken)
	if err = errors.Join(err, machine.Close()); err != nil {
		return "", err
	}
	// The log begins after a snapshot, so every node that joins is sent the state.
	self := raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(id), Address: peer.RaftAddress(id, "")}
	snapshot := raftlog.Snapshot{
		Index: index, Term: 1, Applied: index,
		Configuration: raft.Configuration{Servers: []raft.Server{self}}, ConfigurationIndex: index,
	}
	ca, err := pki.New(origin)
	err = errors.Join(err, log.SetUint64([]byte("CurrentTerm"), snapshot.Term), log.SetSnapshot(snapshot),
		writeFile(dir, AdminTokenFile, []byte(adminToken+"\n")))
	if err != nil {
		return "", err
	}
	return adminToken, saveIdentity(dir, id, ca)
}

func beginEpoch(machine *fsm.Machine, id, origin, adminToken string) (index uint64, err error) {
	checkpointKey, err := audit.NewKey(origin)
	if err != nil {
		return 0, err
	}
	var batch fsm.Batch
	err = batch.Change(fsm.AnyRevision, fsm.Change{Epoch: &fsm.Epoch{
		CheckpointKey: checkpointKey,
		Founder:       fsm.Member{ID: id},
		AdminToken:    adminTokenNamed("admin", adminToken),
	}})
	if err != nil {
		return 0, err
	}
	stamp := fsm.Stamp{Time: time.Now()}
	rand.Read(stamp.Seed[:])
	// Never index 1: Raft sends that entry to a follower without looking for the one before it.
	index = machine.Applied().Index + 2
	results, err := machine.Apply(index, fsm.Entry(max(1, machine.Admin().Version), stamp, batch))
	if err == nil && results[0].Code != fsm.Done {
		err = fmt.Errorf("beginning an epoch: %s", results[0].Detail)
	}
	return index, err
}

func adminTokenNamed(name, secret string) fsm.Token {
	return fsm.Token{Name: name, Roles: []fsm.Role{fsm.RoleAdmin}, Hash: fsm.HashSecret(secret)}
}
