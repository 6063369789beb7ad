package server_test

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/api/ledger/v1/ledgerv1connect"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/rpc"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

func exportAll(ctx context.Context, api ledgerv1connect.LedgerServiceClient) ([]byte, error) {
	stream, err := api.Export(ctx, &ledgerv1.ExportRequest{})
	if err != nil {
		return nil, err
	}
	var file []byte
	err = rpc.Each(stream, func(part *ledgerv1.ExportResponse) error {
		file = append(file, part.Data...)
		return nil
	})
	return file, err
}

func TestAnAuditorProvesAnAuthorizationOffline(t *testing.T) {
	ledger, ctx := ledgertest.New(t), t.Context()
	api := ledger.ClientWith(ledger.Token("auditor", "auditor")).Ledger()
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	before, err := api.GetCheckpoint(ctx, &ledgerv1.GetCheckpointRequest{})
	ok(err)
	request := ledger.Sign(`{"messageId":"m","parts":[{"text":"pay 5"}]}`, envelope.Claims{})
	_, err = ledger.Client.Authorize(ctx, request)
	ok(err)
	// The bundle must hold the policy that was in force, not today's.
	ledger.Add(ledgertest.Receiver{Profile: envelope.AgentGuild})

	bundle, err := api.GetBundle(ctx, &ledgerv1.GetBundleRequest{Subject: &ledgerv1.Subject{MessageId: "m"}})
	ok(err)
	_, err = audit.Verify(strings.NewReader(bundle.Bundle), audit.Options{Key: before.VerifierKey, Message: request.Message})
	ok(err)

	file, err := exportAll(ctx, api)
	ok(err)
	report, err := audit.Verify(bytes.NewReader(file), audit.Options{Key: before.VerifierKey, Since: before.Checkpoint})
	ok(err)
	if !report.Whole || report.Count != before.Size+2 || bytes.Contains(file, []byte("pay 5")) {
		t.Errorf("%+v\n%s", report, file)
	}

	after, err := api.GetCheckpoint(ctx, &ledgerv1.GetCheckpointRequest{})
	ok(err)
	proof, err := api.GetProof(ctx, &ledgerv1.GetProofRequest{Size: after.Size, OldSize: &before.Size})
	ok(err)
	ok(audit.VerifyConsistency(before.VerifierKey, before.Checkpoint, after.Checkpoint, proof.Hashes))
}

func TestFollowingTheLogSkipsToTheNextMatch(t *testing.T) {
	ledger, ctx := ledgertest.New(t), t.Context()
	followed := make(chan string)
	go func() {
		defer close(followed)
		for r, err := range ledger.Client.Records(ctx, &ledgerv1.ListRecordsRequest{Label: "pii", Follow: true}) {
			if err != nil {
				return
			}
			followed <- r.Reason
		}
	}()
	for _, reason := range []string{"first", "second"} {
		for _, label := range []string{"secret", "pii"} {
			flag := &ledgerv1.FlagRequest{Subject: &ledgerv1.Subject{MessageId: "m"}, Labels: []string{label}, Reason: reason + " " + label}
			if _, err := ledger.Client.Flag(ctx, flag); err != nil {
				t.Fatal(err)
			}
		}
		if got := <-followed; got != reason+" pii" {
			t.Fatalf("got %q, want the %s flag for pii", got, reason)
		}
	}
}

func TestReadsOfTheLogAreCoded(t *testing.T) {
	ledger, ctx := ledgertest.New(t), t.Context()
	errorOf := func(_ any, err error) error { return err }
	subject := &ledgerv1.Subject{MessageId: "m"}
	receiver, admin := ledger.ClientWith(ledger.Token("orders", "receiver", ledgertest.Recipient)).Ledger(), ledger.Client.Ledger()
	for code, errs := range map[connect.Code][]error{
		connect.CodePermissionDenied: {
			errorOf(receiver.GetProvenance(ctx, &ledgerv1.GetProvenanceRequest{Subject: subject})),
			errorOf(receiver.GetLineage(ctx, &ledgerv1.GetLineageRequest{Subject: subject})),
			errorOf(receiver.ListRecords(ctx, &ledgerv1.ListRecordsRequest{})),
			errorOf(receiver.GetCheckpoint(ctx, &ledgerv1.GetCheckpointRequest{})),
			errorOf(receiver.GetProof(ctx, &ledgerv1.GetProofRequest{})),
			errorOf(receiver.GetBundle(ctx, &ledgerv1.GetBundleRequest{Subject: subject})),
			errorOf(exportAll(ctx, receiver)),
		},
		connect.CodeInvalidArgument: {
			errorOf(admin.GetProvenance(ctx, &ledgerv1.GetProvenanceRequest{})),
			errorOf(admin.GetLineage(ctx, &ledgerv1.GetLineageRequest{Subject: subject, Direction: "up"})),
			errorOf(admin.ListRecords(ctx, &ledgerv1.ListRecordsRequest{PageToken: "?"})),
			errorOf(admin.GetProof(ctx, &ledgerv1.GetProofRequest{})),
		},
		connect.CodeNotFound: {errorOf(admin.GetBundle(ctx, &ledgerv1.GetBundleRequest{Subject: subject}))},
	} {
		for i, err := range errs {
			if connect.CodeOf(err) != code {
				t.Errorf("call %d: got %v, want %v", i, err, code)
			}
		}
	}
}
