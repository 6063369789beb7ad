package ledgera2a_test

import (
	"context"
	"errors"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	ledgera2a "github.com/replay-ledger/ledgerd/client/a2a"
	"github.com/replay-ledger/ledgerd/internal/inbound"
	it "github.com/replay-ledger/ledgerd/internal/inbound/inboundtest"
	"github.com/replay-ledger/ledgerd/ledgertest"
	"github.com/replay-ledger/ledgerd/taint"
)

// Package inbound tests what the middleware shares with the gate. These tests send no envelopes.

type (
	execution = *a2asrv.ExecutorContext
	emitter   = func(a2a.Event)
)

// serve returns a client of a real server.
func serve(t *testing.T, executor a2asrv.AgentExecutor) *a2aclient.Client {
	t.Helper()
	server := httptest.NewServer(a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(executor, a2asrv.WithLogger(it.Quiet))))
	t.Cleanup(server.Close)
	endpoints := []*a2a.AgentInterface{a2a.NewAgentInterface(server.URL, a2a.TransportProtocolJSONRPC)}
	c, err := a2aclient.NewFromEndpoints(t.Context(), endpoints, ledgera2a.Propagate())
	it.Must(t, err)
	return c
}

func tracked(t *testing.T, ledger *client.Client, script it.Script) *a2aclient.Client {
	return serve(t, ledgera2a.Track(script, ledger, ledgertest.Recipient))
}

func request(id string, labels ...string) *a2a.SendMessageRequest {
	m := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("hello"))
	m.ID, m.Metadata = id, taint.SetInMetadata(nil, labels)
	return &a2a.SendMessageRequest{Message: m}
}

func send[T a2a.SendMessageResult](t *testing.T, to *a2aclient.Client, req *a2a.SendMessageRequest) T {
	t.Helper()
	result, err := to.SendMessage(t.Context(), req)
	it.Must(t, err)
	return result.(T)
}

func labelsIn(metadata map[string]any) string { return strings.Join(taint.FromMetadata(metadata), ",") }

func want(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func recordedMessage(t *testing.T, ledger *ledgertest.Ledger, id string) string {
	return it.Recorded(t, ledger, &ledgerv1.Subject{MessageId: id})
}

func TestLabelsUniteAcrossTurnsWithOrWithoutALedger(t *testing.T) {
	for name, ledger := range map[string]*client.Client{"with": it.Connect(t, ledgertest.New(t), ledgertest.Recipient, 0), "without": nil} {
		t.Run(name, func(t *testing.T) {
			agent := tracked(t, ledger, func(ctx context.Context, exec execution, emit emitter) error {
				if exec.StoredTask == nil {
					return errors.Join(ledgera2a.AddLabels(ctx, taint.UntrustedExternal), it.Converse(ctx, exec, emit))
				}
				return it.Converse(ctx, exec, emit)
			})
			first := request("1")
			first.Message.Parts[0].Metadata = taint.SetInMetadata(nil, []string{"other:unknown"})
			second := request("2", taint.PII)
			second.Message.TaskID = send[*a2a.Task](t, agent, first).ID
			task := send[*a2a.Task](t, agent, second)
			const all = "other:unknown,pii,untrusted-external"
			want(t, "the first artifact", labelsIn(task.Artifacts[0].Metadata), "other:unknown,untrusted-external")
			want(t, "the second artifact", labelsIn(task.Artifacts[1].Metadata), all)
			want(t, "the status message", labelsIn(task.Status.Message.Metadata), all)
			want(t, "the task", labelsIn(task.Metadata), all)
			// The SDK cannot cancel a task until its last execution has wound down.
			cancel, err := &a2a.CancelTaskRequest{ID: task.ID}, a2a.ErrTaskNotCancelable
			for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); {
				task, err = agent.CancelTask(t.Context(), cancel)
			}
			it.Must(t, err)
			want(t, "the cancelled task", labelsIn(task.Metadata), all)
		})
	}
}

func TestAWholeTaskIsLabelledAndTheExecutorsOwnValuesAreNot(t *testing.T) {
	ledger, own := ledgertest.New(t), &a2a.Artifact{ID: "a", Parts: a2a.ContentParts{a2a.NewTextPart("x")}, Metadata: map[string]any{"k": "v"}}
	agent := tracked(t, ledger.Client, func(_ context.Context, exec execution, emit emitter) error {
		task := a2a.NewSubmittedTask(exec, exec.Message)
		task.Status.State, task.Artifacts, task.History = a2a.TaskStateCompleted, []*a2a.Artifact{own}, append(task.History, it.Say("thinking"))
		emit(task)
		return nil
	})
	task := send[*a2a.Task](t, agent, request("m", taint.PII))
	want(t, "the artifact", labelsIn(task.Artifacts[0].Metadata)+task.Artifacts[0].Metadata["k"].(string), "piiv")
	want(t, "the history", labelsIn(task.History[1].Metadata), taint.PII)
	want(t, "the executor's artifact", labelsIn(own.Metadata), "")
	want(t, "the record", it.Recorded(t, ledger, &ledgerv1.Subject{TaskId: string(task.ID), ArtifactId: "a"}), taint.PII)
}

func TestWhatAnExecutorChangesInTheStoredTaskIsLabelled(t *testing.T) {
	artifact := func(id a2a.ArtifactID) *a2a.Artifact {
		return &a2a.Artifact{ID: id, Parts: a2a.ContentParts{a2a.NewTextPart("x")}}
	}
	agent := tracked(t, nil, func(_ context.Context, exec execution, emit emitter) error {
		task := exec.StoredTask
		if task == nil {
			task = a2a.NewSubmittedTask(exec, exec.Message)
			task.Status.State, task.Artifacts = a2a.TaskStateInputRequired, []*a2a.Artifact{artifact("kept"), artifact("changed")}
		} else {
			task.Artifacts[1].Parts[0].Content = a2a.Text("y")
			task.Status, task.Artifacts = a2a.TaskStatus{State: a2a.TaskStateCompleted, Message: it.Say("done")}, append(task.Artifacts, artifact("added"))
		}
		emit(task)
		return nil
	})
	second := request("2", taint.PII)
	second.Message.TaskID = send[*a2a.Task](t, agent, request("1")).ID
	task := send[*a2a.Task](t, agent, second)
	for i, labels := range []string{"", taint.PII, taint.PII} {
		want(t, string(task.Artifacts[i].ID), labelsIn(task.Artifacts[i].Metadata), labels)
	}
	want(t, "the status message", labelsIn(task.Status.Message.Metadata), taint.PII)
}

func TestOutgoingCallsCarryLabelsAndRepliesBringThem(t *testing.T) {
	ledger := ledgertest.New(t)
	// The helper knows nothing of ledgers, and drops the labels that it was sent.
	helper := serve(t, it.Script(func(_ context.Context, exec execution, emit emitter) error {
		want(t, "the outgoing message", labelsIn(exec.Message.Metadata), taint.PII)
		want(t, "its record, as it arrives", recordedMessage(t, ledger, exec.Message.ID), taint.PII)
		reply := it.Say("from the web")
		reply.ID, reply.Metadata = "help", taint.SetInMetadata(nil, []string{taint.UntrustedExternal})
		emit(reply)
		return nil
	}))
	agent := tracked(t, ledger.Client, func(ctx context.Context, exec execution, emit emitter) error {
		_, err := helper.SendMessage(ctx, request("question"))
		return errors.Join(err, it.Answer(ctx, exec, emit))
	})
	answer := send[*a2a.Message](t, agent, request("m", taint.PII))
	want(t, "the answer", labelsIn(answer.Metadata), "pii,untrusted-external")
	it.Flag(t, ledger, "help", taint.Secret)
	want(t, "the answer, after its source is flagged", recordedMessage(t, ledger, answer.ID), "pii,secret,untrusted-external")
}

func TestDeclassifyingNeedsALedgerARoleAndAReason(t *testing.T) {
	ledger := ledgertest.New(t)
	for name, c := range map[string]struct {
		ledger        *client.Client
		reason, error string
	}{
		"allowed":   {ledger.Client, "names were removed", ""},
		"no reason": {ledger.Client, "", "reason"},
		"no role":   {it.Connect(t, ledger, ledgertest.Recipient, 0), "names were removed", "declassifier"},
		"no ledger": {nil, "names were removed", "no ledger"},
	} {
		t.Run(name, func(t *testing.T) {
			agent := tracked(t, c.ledger, func(ctx context.Context, exec execution, emit emitter) error {
				emit(a2a.NewSubmittedTask(exec, exec.Message))
				emit(a2a.NewArtifactEvent(exec, a2a.NewTextPart("raw")))
				if err := ledgera2a.Declassify(ctx, c.reason, taint.PII); (err == nil) != (c.error == "") || err != nil && !strings.Contains(err.Error(), c.error) {
					t.Errorf("got %v, want %q", err, c.error)
				}
				emit(a2a.NewArtifactEvent(exec, a2a.NewTextPart("scrubbed")))
				emit(a2a.NewStatusUpdateEvent(exec, a2a.TaskStateCompleted, nil))
				return nil
			})
			task := send[*a2a.Task](t, agent, request(name, taint.PII, taint.Secret))
			want(t, "the earlier artifact", labelsIn(task.Artifacts[0].Metadata), "pii,secret")
			want(t, "the task", labelsIn(task.Metadata), "pii,secret")
			if c.error != "" {
				want(t, "the later artifact", labelsIn(task.Artifacts[1].Metadata), "pii,secret")
				return
			}
			want(t, "the later artifact", labelsIn(task.Artifacts[1].Metadata), "secret")
			it.Flag(t, ledger, name, "acme:late")
			scrubbed := &ledgerv1.Subject{TaskId: string(task.ID), ArtifactId: string(task.Artifacts[1].ID)}
			want(t, "its record, after a flag", it.Recorded(t, ledger, scrubbed), "acme:late,secret")
		})
	}
}

func TestADeclassifiedLabelThatComesInAgainCounts(t *testing.T) {
	ledger := ledgertest.New(t)
	agent := tracked(t, ledger.Client, func(ctx context.Context, exec execution, emit emitter) error {
		it.Must(t, ledgera2a.Declassify(ctx, "checked", taint.PII))
		want(t, "after declassifying", strings.Join(ledgera2a.Labels(ctx), ","), "")
		return errors.Join(ledgera2a.AddLabels(ctx, taint.PII), it.Answer(ctx, exec, emit))
	})
	answer := send[*a2a.Message](t, agent, request("m", taint.PII))
	want(t, "the wire and the record", labelsIn(answer.Metadata)+" "+recordedMessage(t, ledger, answer.ID), "pii pii")
}

func TestAGuardAsksOnlyAboutWhatItWatches(t *testing.T) {
	ledger, no := ledgertest.New(t), errors.New("no")
	it.Flag(t, ledger, "stripped", taint.UntrustedExternal)
	_, err := ledger.Client.Record(t.Context(), &ledgerv1.RecordRequest{
		Agent: ledgertest.Recipient, Subject: &ledgerv1.Subject{MessageId: "orphan"}, Parents: []*ledgerv1.Subject{{MessageId: "never seen"}},
	})
	it.Must(t, err)
	misshapen := request("misshapen")
	misshapen.Message.Metadata = map[string]any{taint.MetadataKey: true}
	for req, asked := range map[*a2a.SendMessageRequest]string{
		request("clean"): "", request("unwatched", taint.PII): "",
		request("labelled", taint.PII, taint.UntrustedExternal): taint.UntrustedExternal,
		request("stripped"): taint.UntrustedExternal, request("orphan"): ledgera2a.Incomplete, misshapen: taint.Unreadable,
	} {
		send[*a2a.Message](t, tracked(t, ledger.Client, func(ctx context.Context, exec execution, emit emitter) error {
			var heard []string
			hook := func(answer error) ledgera2a.Approver {
				return func(_ context.Context, labels []string) error { heard = labels; return answer }
			}
			approved := ledgera2a.Guard(ctx, hook(nil), taint.UntrustedExternal)
			denied, unattended := ledgera2a.Guard(ctx, hook(no), taint.UntrustedExternal), ledgera2a.Guard(ctx, nil, taint.UntrustedExternal)
			want(t, "the hook for "+exec.Message.ID, strings.Join(heard, ","), asked)
			_, stopped := errors.AsType[*ledgera2a.TaintedError](unattended)
			if approved != nil || errors.Is(denied, no) != (asked != "") || stopped != (asked != "") {
				t.Errorf("%s: approved %v, denied %v, unattended %v", exec.Message.ID, approved, denied, unattended)
			}
			if ledgera2a.Guard(ctx, hook(nil), "untrusted") == nil {
				t.Error("a misspelt label passed")
			}
			return it.Answer(ctx, exec, emit)
		}), req)
	}
	if err := ledgera2a.Guard(t.Context(), nil); !errors.Is(err, ledgera2a.ErrUntracked) {
		t.Errorf("outside an executor, got %v", err)
	}
}

func TestATransportThatWasLeftUnprotectedRunsNothing(t *testing.T) {
	receiver, err := ledgera2a.NewReceiver(t.Context(), ledgera2a.Config{Ledger: ledgertest.New(t).Client, Recipient: ledgertest.Recipient})
	it.Must(t, err)
	agent := serve(t, receiver.Executor(it.Script(func(context.Context, execution, emitter) error {
		t.Error("the executor ran")
		return nil
	})))
	if _, err := agent.SendMessage(t.Context(), request("m")); !errors.Is(err, a2a.ErrUnauthorized) {
		t.Errorf("got %v", err)
	}
}

func TestAnExecutorsPanicOrErrorFailsOnlyItsCall(t *testing.T) {
	agent := tracked(t, nil, func(_ context.Context, exec execution, _ emitter) error {
		if exec.Message.ID == "panic" {
			panic("boom")
		}
		return a2a.ErrUnsupportedOperation
	})
	if _, err := agent.SendMessage(t.Context(), request("panic")); err == nil {
		t.Error("a panic gave no error")
	}
	if _, err := agent.SendMessage(t.Context(), request("error")); !errors.Is(err, a2a.ErrUnsupportedOperation) {
		t.Errorf("got %v", err)
	}
}

func TestAVerdictSurvivesAWorkQueue(t *testing.T) {
	var codec ledgera2a.ContextCodec
	sent := inbound.Verdict{Authorized: true, Outcome: "authorized", Caller: "c", Position: 1<<60 + 1, Labels: []string{taint.PII}}
	attributes, err := codec.Encode(inbound.WithVerdict(t.Context(), &sent))
	it.Must(t, err)
	ctx, err := codec.Decode(t.Context(), attributes)
	it.Must(t, err)
	if got := ledgera2a.VerdictFrom(ctx); !got.Authorized || got.Position != sent.Position || !slices.Equal(got.Labels, sent.Labels) {
		t.Errorf("got %+v", got)
	}
}

func TestStoredLabelsComeBackWhoeverCoinedThem(t *testing.T) {
	ledger := ledgertest.New(t)
	_, err := ledger.Client.Record(t.Context(), &ledgerv1.RecordRequest{
		Agent: ledgertest.Recipient, Subject: &ledgerv1.Subject{MessageId: "remember"}, Parents: []*ledgerv1.Subject{{MessageId: "never seen"}},
	})
	it.Must(t, err)
	memory := make(chan []string, 1)
	agent := tracked(t, ledger.Client, func(ctx context.Context, exec execution, emit emitter) error {
		if exec.Message.ID == "remember" {
			memory <- ledgera2a.Labels(ctx)
		} else if err := ledgera2a.RestoreLabels(ctx, <-memory); err != nil {
			t.Error(err)
		}
		return it.Answer(ctx, exec, emit)
	})
	send[*a2a.Message](t, agent, request("remember", "no prefix", taint.UntrustedExternal))
	answer := send[*a2a.Message](t, agent, request("use"))
	const all = "ledger:unreadable,no prefix,untrusted-external"
	want(t, "the answer", labelsIn(answer.Metadata), all)
	want(t, "its record", recordedMessage(t, ledger, answer.ID), all)
}
