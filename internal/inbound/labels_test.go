package inbound_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	it "github.com/replay-ledger/ledgerd/internal/inbound/inboundtest"
	"github.com/replay-ledger/ledgerd/ledgertest"
	"github.com/replay-ledger/ledgerd/taint"
)

// taskOf returns the id of the task in a reply.
func taskOf(reply it.Reply) string {
	for _, object := range reply.Objects("contextId") {
		if id, ok := object["id"].(string); ok {
			return id
		}
	}
	return ""
}

// wantLabels checks every object of a reply in which a member has this value.
func wantLabels(t *testing.T, reply it.Reply, member, value, want string) {
	t.Helper()
	found := false
	for _, object := range reply.Objects(member) {
		if object[member] == value {
			if found = true; it.LabelsOn(object) != want {
				t.Errorf("%s %s has the labels %q, want %q", member, value, it.LabelsOn(object), want)
			}
		}
	}
	if !found {
		t.Errorf("no %s %s in %s", member, value, reply.Body)
	}
}

func wantRecorded(t *testing.T, ledger *ledgertest.Ledger, subject *ledgerv1.Subject, want string) {
	t.Helper()
	if got := it.Recorded(t, ledger, subject); got != want {
		t.Errorf("the ledger has %q for %v, want %q", got, subject, want)
	}
}

func TestLabelsUniteAcrossTurnsAndLeaveEarlierOutputsAlone(t *testing.T) {
	ledger := ledgertest.New(t)
	it.EachFront(t, func(t *testing.T, front it.Front) {
		agent := it.Start(t, ledger, front, it.Options{Script: it.Converse})
		eachForm(t, func(t *testing.T, form it.Form) {
			var task string
			turns := []struct{ label, want string }{{taint.PII, "pii"}, {"", "pii"}, {"acme:x", "acme:x,pii"}}
			id := func(turn int) string { return fmt.Sprint(t.Name(), turn) }
			for i, turn := range turns {
				var members []string
				if turn.label != "" {
					members = append(members, it.Labelled(turn.label))
				}
				if task != "" {
					members = append(members, `"taskId":"`+task+`"`)
				}
				reply := form.Send(agent.URL, form.Signed(ledger, id(i), members...)).Do(t).Want(t, "ok")
				if task == "" {
					task = taskOf(reply)
				}
				wantLabels(t, reply, "artifactId", "of-"+id(i), turn.want)
				wantLabels(t, reply, "messageId", "after-"+id(i), turn.want)
				for _, object := range append(reply.Objects("status"), reply.Objects("artifact")...) {
					if got := it.LabelsOn(object); got != turn.want {
						t.Errorf("turn %d: a task or update has %q: %v", i, got, object)
					}
				}
			}
			reply := it.Call(agent.URL, "GetTask", `{"id":"`+task+`"}`).Do(t).Want(t, "ok")
			wantLabels(t, reply, "id", task, "acme:x,pii")
			wantLabels(t, reply, "messageId", id(1), "")
			wantRecorded(t, ledger, &ledgerv1.Subject{TaskId: task}, "acme:x,pii")
			for i, turn := range turns {
				// The gate knows an earlier output by its bytes, and this reading is in the form of 1.0.
				if front == it.Middleware || !form.Is03 {
					wantLabels(t, reply, "artifactId", "of-"+id(i), turn.want)
					wantRecorded(t, ledger, &ledgerv1.Subject{TaskId: task, ArtifactId: "of-" + id(i)}, turn.want)
					wantRecorded(t, ledger, &ledgerv1.Subject{MessageId: "after-" + id(i)}, turn.want)
				}
			}
			it.Flag(t, ledger, id(0), taint.Secret)
			wantRecorded(t, ledger, &ledgerv1.Subject{TaskId: task, ArtifactId: "of-" + id(2)}, "acme:x,pii,secret")
		})
	})
}

func TestALabelThatAHopStrippedComesBack(t *testing.T) {
	ledger := ledgertest.New(t)
	it.EachFront(t, func(t *testing.T, front it.Front) {
		it.Flag(t, ledger, t.Name(), taint.UntrustedExternal)
		agent := it.Start(t, ledger, front, it.Options{})
		wantLabels(t, plain.Send(agent.URL, plain.Signed(ledger, t.Name())).Do(t), "role", "ROLE_AGENT", taint.UntrustedExternal)
		misshapen := plain.Signed(ledger, t.Name()+"2", `"metadata":{"dataTaint":"none"}`)
		wantLabels(t, plain.Send(agent.URL, misshapen).Do(t), "role", "ROLE_AGENT", taint.Unreadable+",none")
	})
}

func TestARefusedLabelNeverReachesTheExecutor(t *testing.T) {
	ledger := ledgertest.New(t)
	it.EachFront(t, func(t *testing.T, front it.Front) {
		lax := it.Start(t, ledger, front, it.Options{})
		agent := it.Start(t, ledger, front, it.Options{Script: it.Converse, RefuseLabels: []string{taint.Secret}})
		const refused = "label_refused/tainted"
		labelled := plain.Signed(ledger, t.Name()+"labelled", it.Labelled(taint.Secret))
		plain.Send(agent.URL, labelled).Do(t).Want(t, refused)
		plain.Send(lax.URL, labelled).Do(t).Want(t, "ok") // that refusal left the envelope whole
		plain.Send(agent.URL, plain.Signed(ledger, t.Name()+"misshapen", `"metadata":{"dataTaint":[]}`)).Do(t).Want(t, refused)

		it.Flag(t, ledger, t.Name()+"stripped", taint.Secret)
		if r := plain.Send(agent.URL, plain.Signed(ledger, t.Name()+"stripped")).Do(t).Want(t, refused).Refusal(); r["idempotencyKey"] == nil {
			t.Errorf("the sender is not told that its envelope was spent: %v", r)
		}

		first := t.Name() + "first"
		task := taskOf(plain.Send(agent.URL, plain.Signed(ledger, first, it.Labelled(taint.PII))).Do(t).Want(t, "ok"))
		it.Flag(t, ledger, first, taint.Secret)
		for _, member := range []string{`"taskId":"` + task + `"`, `"referenceTaskIds":["` + task + `"]`, `"referenceTaskIds":["unheard of"]`} {
			plain.Send(agent.URL, plain.Signed(ledger, t.Name()+member, member)).Do(t).Want(t, refused)
		}
		if runs := agent.Runs(); len(runs) != 1 {
			t.Errorf("ran %v, want only the first turn", runs)
		}
	})
}

func TestALongStreamCostsFewRecords(t *testing.T) {
	ledger := ledgertest.New(t)
	const chunks = 300
	script := func(_ context.Context, exec *a2asrv.ExecutorContext, emit func(a2a.Event)) error {
		emit(a2a.NewSubmittedTask(exec, exec.Message))
		first := a2a.NewArtifactEvent(exec, a2a.NewTextPart("chunk"))
		emit(first)
		for range chunks - 1 {
			emit(a2a.NewArtifactUpdateEvent(exec, first.Artifact.ID, a2a.NewTextPart("chunk")))
		}
		emit(a2a.NewStatusUpdateEvent(exec, a2a.TaskStateCompleted, nil))
		return nil
	}
	it.EachFront(t, func(t *testing.T, front it.Front) {
		agent, form := it.Start(t, ledger, front, it.Options{Script: script}), it.Form{Stream: true}
		before := it.LogSize(t, ledger)
		reply := form.Send(agent.URL, form.Signed(ledger, t.Name(), it.Labelled(taint.PII))).Do(t).Want(t, "ok")
		wantLabels(t, reply, "artifactId", fmt.Sprint(reply.Objects("artifactId")[0]["artifactId"]), taint.PII)
		if got, records := strings.Count(reply.Body, "chunk"), it.LogSize(t, ledger)-before; got != chunks || records != 3 {
			t.Errorf("%d chunks and %d records; want %d, and one each for the message, the task and the artifact", got, records, chunks)
		}
	})
}

func TestAnOutputThatCannotBeRecordedDoesNotLeave(t *testing.T) {
	it.EachFront(t, func(t *testing.T, front it.Front) {
		for _, form := range []it.Form{{}, {Stream: true}} {
			t.Run(form.String(), func(t *testing.T) {
				t.Parallel()
				ledger := ledgertest.New(t)
				agent := it.Start(t, ledger, front, it.Options{Timeout: shortTimeout, Script: func(_ context.Context, _ *a2asrv.ExecutorContext, emit func(a2a.Event)) error {
					ledger.Stop()
					emit(it.Say("unrecorded"))
					return nil
				}})
				reply := form.Send(agent.URL, form.Signed(ledger, "m")).Do(t)
				if len(agent.Runs()) != 1 || reply.Outcome() == "ok" || strings.Contains(reply.Body, "unrecorded") || reply.Status == http.StatusServiceUnavailable {
					t.Errorf("after %d runs, got %d %s", len(agent.Runs()), reply.Status, reply.Body)
				}
				if strings.Contains(reply.Body, strings.TrimPrefix(ledger.URL, "http://")) {
					t.Errorf("the sender is told the ledger's address: %s", reply.Body)
				}
			})
		}
	})
}
