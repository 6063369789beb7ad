package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/faults/inject"
	"github.com/replay-ledger/ledgerd/internal/rpc"
	"github.com/replay-ledger/ledgerd/ledger"
)

func (s *scene) backUp(n *node) (backup []byte) {
	s.await(func() error {
		stream, err := n.admin.Backup(s.ctx, &ledgerv1.BackupRequest{})
		if err != nil {
			return err
		}
		backup = nil
		return rpc.Each(stream, func(part *ledgerv1.BackupResponse) error {
			backup = append(backup, part.Data...)
			return nil
		})
	})
	return backup
}

func TestYesterdaysBackupOnASlowClockRevivesNothing(t *testing.T) {
	const added, secret = "https://added.test/a2a", "a-secret-of-twenty-characters"
	s := newScene(t, 1, usualLog)
	old := s.members()[0]
	s.createToken(old, "revoked-since", secret)
	inBackup := s.spent(old, time.Hour)
	atBackup := mustAnswer(s, old.ledger.GetCheckpoint, &ledgerv1.GetCheckpointRequest{})
	backup, oldOrigin, retired := s.backUp(old), s.status(old).Origin, s.signer

	// To a clock that is a day slow, the first of these is still valid and has never been seen.
	justAfter := s.spent(old, time.Hour)
	s.step(day)
	s.revokeToken(old, "revoked-since")
	s.must(s.pinNewKey(s.ctx))
	mustAnswer(s, old.admin.ApplyPolicy, &ledgerv1.ApplyPolicyRequest{Policy: fmt.Sprintf("{receivers: [{recipient: %q, profile: external}]}", added)})
	today, key := s.spent(old, time.Hour), &ledgerv1.ConsumeRequest{Recipient: added, Key: "k", ExpiresAt: timestamppb.New(s.clock.now().Add(time.Hour))}
	if got := mustAnswer(s, old.ledger.Consume, key); got.Outcome != "consumed" {
		t.Fatal(got)
	}
	policy := mustAnswer(s, old.admin.GetPolicyFile, &ledgerv1.GetPolicyFileRequest{}).Policy
	old.Kill()

	place := s.places[1]
	token, err := ledger.Restore(place.Dir, bytes.NewReader(backup))
	s.must(err)
	s.must(place.set(s.ctx, func(f *inject.Settings) { f.ClockOffset = 0 }))
	s.must(place.Start())
	n := s.withToken(place, token)
	s.setMembers([]*node{n})
	s.awaitOutage(n, "ledgerctl resume")
	if v, err := n.spend(s.ctx, justAfter, newAttempt()); err == nil {
		t.Fatalf("before it was resumed, it answered %+v", v)
	}
	s.expectUnknownToken(place)
	s.expectUnknownToken(s.withToken(place, secret))

	resume := func() error {
		_, err := answer(s, n.admin.Resume, &ledgerv1.ResumeRequest{
			Policy: policy, Now: timestamppb.New(s.clock.now()), LongestLifetime: durationpb.New(time.Hour), OldClusterStopped: true,
		})
		return err
	}
	if err := resume(); connect.CodeOf(err) != connect.CodeFailedPrecondition || !strings.Contains(err.Error(), "your clock says") {
		t.Fatalf("resuming on a slow clock: %v", err)
	}
	s.must(place.set(s.ctx, func(f *inject.Settings) { f.ClockOffset = day }))
	s.step(0)
	s.must(resume())
	s.step(2 * time.Minute)

	s.expect(n, today, envelope.Fenced)
	if got := mustAnswer(s, n.ledger.Consume, key); got.Reason != string(envelope.Fenced) {
		t.Errorf("a key of the receiver that was added: %v", got)
	}
	s.spent(n, time.Hour)
	s.signer = retired
	s.expect(n, s.newMessage(time.Hour), envelope.UntrustedIssuer)

	// The log has a new name, and its first new record says where the old one ended.
	s.onlyRecord(n, inBackup)
	lines := strings.Split(atBackup.Checkpoint, "\n")
	var restores []map[string]string
	for _, r := range mustAnswer(s, n.ledger.ListRecords, &ledgerv1.ListRecordsRequest{}).Records {
		if r.Action == "restore" && fmt.Sprint(r.Position) == lines[1] {
			restores = append(restores, r.Details)
		}
	}
	if s.status(n).Origin == oldOrigin || len(restores) != 1 || restores[0]["old_origin"] != oldOrigin || restores[0]["old_root"] != lines[2] {
		t.Errorf("after the checkpoint %q, the origin is %s and the log says %v", lines[:3], s.status(n).Origin, restores)
	}
}

func TestARestoreThatIsKilledLeavesAWholeLedgerOrNone(t *testing.T) {
	s := newScene(t, 1, usualLog)
	s.spent(s.members()[0], time.Hour)
	backup := s.backUp(s.members()[0])

	// restore kills the command once the folder has changed so many times, if it runs that long.
	restore := func(changes int) (dir string, finished bool) {
		dir = filepath.Join(s.dir, fmt.Sprint("restored", changes))
		ctx, kill := context.WithCancel(s.ctx)
		defer kill()
		cmd := exec.CommandContext(ctx, nodeBinary, "restore", "--data", dir)
		cmd.Stdin = bytes.NewReader(backup)
		s.must(cmd.Start())
		go func() {
			defer kill()
			for last := "[]"; changes > 0 && ctx.Err() == nil; time.Sleep(50 * time.Microsecond) {
				entries, _ := os.ReadDir(dir)
				if now := fmt.Sprint(entries); now != last {
					last, changes = now, changes-1
				}
			}
		}()
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() > 0 {
			t.Fatal(err)
		}
		return dir, cmd.ProcessState.Success()
	}
	dir, _ := restore(1000)
	whole, err := ledger.Check(dir)
	s.must(err)
	for changes := 1; changes <= 15; changes++ {
		dir, finished := restore(changes)
		if left, err := ledger.Check(dir); left.Applied != whole.Applied && (finished || !errors.Is(err, ledger.ErrNoLedger)) {
			t.Errorf("killed after %d changes, it left %+v, %v", changes, left, err)
		}
	}
}
