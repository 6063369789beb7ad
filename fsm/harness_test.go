package fsm

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"io"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

var noon = time.Date(2027, 1, 15, 12, 0, 0, 0, time.UTC)

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

// rig drives a Machine as a node would, and keeps the entries as Raft's log would.
type rig struct {
	t       fataler
	fs      *vfs.MemFS
	m       *Machine
	now     time.Time
	agreed  bool
	entries [][]byte // entries[i] has index i+1
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

func optionsOn(fs vfs.FS) Options {
	return Options{Dir: "/node", FS: fs, Fail: func(err error) { panic(err) }}
}

func emptyMachine() (*vfs.MemFS, *Machine) {
	fs := vfs.NewCrashableMem()
	check(fs.MkdirAll("/node", 0o700))
	check(syncDir(fs, "/"))
	return fs, must(Create(optionsOn(fs)))
}

func newRig(t fataler) *rig {
	r := &rig{t: t, now: noon, agreed: true}
	r.fs, r.m = emptyMachine()
	r.beginEpoch()
	check(r.m.Sync())
	return r
}

func (r *rig) close() { check(r.m.Close()) }

func (r *rig) beginEpoch() {
	r.change(Change{Epoch: &Epoch{
		CheckpointKey: must(audit.NewKey("test")), Founder: Member{ID: "n1"},
		AdminToken: Token{Name: "admin", Roles: []Role{RoleAdmin}, Hash: HashSecret(NewSecret())},
	}})
}

func (r *rig) apply(batch Batch) []Result {
	r.t.Helper()
	r.entries = append(r.entries, Entry(Version, Stamp{Time: r.now, Agreed: r.agreed}, batch))
	results, err := r.m.Apply(uint64(len(r.entries)), r.entries[len(r.entries)-1])
	if err != nil || len(results) != batch.Count {
		r.t.Fatalf("%d results for %d commands: %v", len(results), batch.Count, err)
	}
	return results
}

func (r *rig) change(c Change) Result {
	var batch Batch
	check(batch.Change(r.m.Admin().Revision, c))
	return r.apply(batch)[0]
}

// compact runs compaction to its end, as a leader would.
func (r *rig) compact(leapsWaitedOut bool) {
	var waitedOut uint64
	if leapsWaitedOut {
		r.apply(Batch{}) // a leap that is only now seen counts too
		waitedOut = r.m.Leaps()
	}
	for due := true; due; due = r.agreed && r.m.CompactionDue(r.now) {
		var batch Batch
		batch.Tick(waitedOut)
		r.apply(batch)
	}
}

// catchUp applies the whole log again, of which the machine skips what it has.
func (r *rig) catchUp(m *Machine) {
	for i, entry := range r.entries {
		must(m.Apply(uint64(i+1), entry))
	}
}

// losePower drops every write that was not synced, and recovers from the log.
func (r *rig) losePower() {
	r.t.Helper()
	before, crashed := r.m.Applied(), r.fs.CrashClone(vfs.CrashCloneCfg{})
	r.close()
	r.fs, r.m = crashed, must(Open(optionsOn(crashed)))
	r.catchUp(r.m)
	r.expectMark(before)
}

func (r *rig) restart() {
	r.t.Helper()
	before := r.m.Applied()
	r.close()
	r.m = must(Open(optionsOn(r.fs)))
	r.expectMark(before)
}

func (r *rig) export() []byte {
	archive := must(r.m.Export(context.Background()))
	defer archive.Close()
	data := must(io.ReadAll(archive))
	if int64(len(data)) != archive.Size {
		r.t.Fatalf("the archive has %d bytes and announced %d", len(data), archive.Size)
	}
	return data
}

// install goes on with a new node that has been sent the given archive.
func (r *rig) install(archive []byte) {
	r.close()
	r.fs, r.m = emptyMachine()
	check(r.m.Install(must(Stage(optionsOn(r.fs), bytes.NewReader(archive)))))
}

func (r *rig) expectMark(want Mark) {
	r.t.Helper()
	if got := r.m.Applied(); got != want {
		r.t.Fatalf("the state is %x, want %x", got, want)
	}
}

var issuerID = must(envelope.NewPrivateKey(ed25519.NewKeyFromSeed(make([]byte, 32)), "")).Public().DID()

func policyOf(receivers ...policy.Receiver) *policy.File {
	file := &policy.File{Issuers: []policy.Issuer{{ID: issuerID}}}
	for _, r := range receivers {
		if r.Profile != envelope.External {
			r.Issuers, r.Purposes = []string{issuerID}, []string{"pay"}
		}
		file.Receivers = append(file.Receivers, r)
	}
	return file
}

// use is one Authorize or Consume, whichever the receiver's profile calls for.
type use struct {
	recipient, key, attempt string
	issuedAt, validUntil    time.Time
}

func (r *rig) add(batch *Batch, u use) {
	admin := r.m.Admin()
	receiver := admin.Receiver(u.recipient)
	spend := Spend{Slot: receiver.Slot, IssuedAt: u.issuedAt, ValidUntil: u.validUntil}
	if u.attempt != "" {
		spend.Tag = AttemptTag([]byte(u.attempt), []byte(u.key))
	}
	if receiver.Profile == envelope.External {
		spend.Key = ExternalKey(u.recipient, u.key)
		batch.Consume(admin.Revision, spend)
		return
	}
	spend.Key = EnvelopeKey(&envelope.Claims{Issuer: issuerID, Caller: "c", Recipient: u.recipient, Nonce: u.key})
	check(batch.Authorize(admin.Revision, spend, &ledgerv1.Record{
		Principal: "admin", Subject: &ledgerv1.Subject{MessageId: u.key}, Recipient: u.recipient, Caller: "c", Envelope: "e",
	}))
}

func (r *rig) spend(u use) Result {
	var batch Batch
	r.add(&batch, u)
	return r.apply(batch)[0]
}

func (r *rig) live(recipient string) uint64 {
	for _, status := range r.m.Status().Receivers {
		if status.Recipient == recipient {
			return status.LiveKeys
		}
	}
	return 0
}

func word(result Result) string {
	if result.Code == Refused {
		return string(result.Reason)
	}
	return map[Code]string{
		Done: "ok", Stale: "stale", NoTime: "no_time", Suspended: "suspended", Full: "full",
		Invalid: "invalid", NotFound: "not_found", Exists: "exists",
	}[result.Code]
}
