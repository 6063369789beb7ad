// Package fsm is the ledger's deterministic state machine. It takes stamped commands and returns
// results. It has no clock and no network: every node that applies the same entries reaches the
// same verdicts and the same state hash.
package fsm

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/fsm/internal/provenance"
	"github.com/replay-ledger/ledgerd/fsm/internal/store"
)

// Options says where a Machine keeps its state.
type Options struct {
	// Dir holds the database, in a folder named state, and copies on their way in or out.
	Dir string
	// FS is the file system, or nil for the real one.
	FS vfs.FS
	// Fail is told of damage or a failed write that is found in the background. It must stop the
	// node, and need not return.
	Fail func(error)
}

func (o Options) fs() vfs.FS {
	if o.FS == nil {
		return vfs.Default
	}
	return o.FS
}

func (o Options) path(name string) string { return o.fs().PathJoin(o.Dir, name) }

func (o Options) store() store.Options { return store.Options{FS: o.FS, Fail: o.Fail} }

// ErrClosed is the error of a read that came after Close.
var ErrClosed = errors.New("the node is shutting down")

// Machine is the state machine. Its methods may be called from any goroutine.
type Machine struct {
	opts  Options
	admin atomic.Pointer[Admin]

	// swap is held for reading by whatever uses the database outside mu. Replacing or closing the
	// state takes swap and then mu.
	swap   sync.RWMutex
	closed bool

	mu    sync.Mutex
	state *state

	// applied has a lock of its own, so that waiting for an index never waits for an Apply.
	applied appliedLog
}

// Create makes an empty state. It becomes a ledger through a Change that begins an epoch, or
// through Install.
func Create(o Options) (*Machine, error) {
	create := o.store()
	create.Create = true
	return open(o, create)
}

// Open opens an existing state, and never creates one: an empty ledger would accept every replay.
func Open(o Options) (*Machine, error) {
	if err := settleFolders(o); err != nil {
		return nil, err
	}
	return open(o, o.store())
}

func open(o Options, so store.Options) (*Machine, error) {
	st, err := openState(o.path(stateDir), so)
	if err != nil {
		return nil, err
	}
	m := &Machine{opts: o, state: st}
	m.publish()
	return m, nil
}

// publish shows readers the state as it now is. The caller holds mu.
func (m *Machine) publish() {
	m.admin.Store(m.state.admin)
	m.applied.add(Mark{m.state.progress.Applied, m.state.hash()})
}

// Close syncs and closes the state. No Apply may follow.
func (m *Machine) Close() error {
	m.swap.Lock()
	defer m.swap.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil
	}
	m.closed = true
	return m.state.close()
}

// Sync makes durable all that has been applied.
func (m *Machine) Sync() error {
	return m.hold(func(st *state) error { return st.db.Flush() })
}

// hold keeps the database open while use runs. Entries go on being applied.
func (m *Machine) hold(use func(*state) error) error {
	m.swap.RLock()
	defer m.swap.RUnlock()
	if m.closed {
		return ErrClosed
	}
	return use(m.state)
}

// view keeps the record log open while read runs.
func (m *Machine) view(read func(log *provenance.Log) error) error {
	return m.hold(func(st *state) error { return read(st.log) })
}

// Admin returns the policy, tokens and members as last applied. It must not be changed.
func (m *Machine) Admin() *Admin { return m.admin.Load() }

// Settled returns a subject's taint once the changes applied so far have spread, or as it stands,
// marked incomplete, when ctx ends.
func (m *Machine) Settled(ctx context.Context, subject *ledgerv1.Subject) (taint Taint, err error) {
	err = m.view(func(log *provenance.Log) error {
		size, _ := log.Head()
		taint, err = log.Settled(ctx, subject, size-1)
		return err
	})
	return taint, err
}

// Status is a machine's vital signs at one moment.
type Status struct {
	LogSize uint64
	// CompactionWaits is set for a LeapWait after ledger time has jumped ahead.
	CompactionWaits bool
	Receivers       []ReceiverStatus
}

// ReceiverStatus describes a receiver's part of the replay set.
type ReceiverStatus struct {
	Recipient          string
	LiveKeys, Capacity uint64
	// Floor is the latest expiry that was dropped, or zero.
	Floor time.Time
}

// Status describes the machine.
func (m *Machine) Status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	st := m.state
	status := Status{CompactionWaits: st.timeInDoubt()}
	status.LogSize, _ = st.log.Head()
	for _, r := range st.admin.receivers {
		if r == nil {
			continue
		}
		summary := st.replay.Summary(r.Slot)
		receiver := ReceiverStatus{Recipient: r.Recipient, LiveKeys: summary.Live, Capacity: r.Capacity}
		if summary.Floor != 0 {
			receiver.Floor = time.UnixMicro(summary.Floor)
		}
		status.Receivers = append(status.Receivers, receiver)
	}
	return status
}
