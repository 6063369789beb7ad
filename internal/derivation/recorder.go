package derivation

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/limit"
)

// Recorder says where derivations go.
type Recorder struct {
	// Ledger may be nil. Labels then propagate, and nothing is recorded.
	Ledger *client.Client
	Agent  string
	// Patience, if set, bounds the wait for the ledger.
	Patience time.Duration
	// Forgive, if set, is told of a failure to record, and the work goes on.
	Forgive func(error)
}

func (s Subject) recordable() bool {
	return (s.MessageID == "") != (s.TaskID == "") && max(len(s.MessageID), len(s.TaskID), len(s.ArtifactID)) <= limit.NameBytes
}

func (s Subject) proto() *ledgerv1.Subject {
	return &ledgerv1.Subject{MessageId: s.MessageID, TaskId: s.TaskID, ArtifactId: s.ArtifactID}
}

// requests states a derivation in as many records as its parents need.
func (r Recorder) requests(subject Subject, parents []Subject, labels []string) []*ledgerv1.RecordRequest {
	record := func() *ledgerv1.RecordRequest {
		return &ledgerv1.RecordRequest{Agent: r.Agent, Subject: subject.proto(), Labels: fit(labels)}
	}
	requests := []*ledgerv1.RecordRequest{record()}
	for _, parent := range parents {
		if parent == subject {
			continue
		}
		if len(requests[len(requests)-1].Parents) == limit.Parents {
			requests = append(requests, record())
		}
		last := requests[len(requests)-1]
		last.Parents = append(last.Parents, parent.proto())
	}
	return requests
}

// send makes the calls at once, so that the client folds them into a batch.
func (r Recorder) send(ctx context.Context, requests []*ledgerv1.RecordRequest) ([]*ledgerv1.RecordResponse, error) {
	if r.Ledger == nil || len(requests) == 0 {
		return slices.Repeat([]*ledgerv1.RecordResponse{{}}, len(requests)), nil
	}
	if r.Patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.Patience)
		defer cancel()
	}
	answers := make([]*ledgerv1.RecordResponse, len(requests))
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(limit.BatchCalls)
	for i, req := range requests {
		calls.Go(func() (err error) {
			answers[i], err = r.Ledger.Record(ctx, req)
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, fmt.Errorf("recording a derivation: %w", err)
	}
	return answers, nil
}

func (r Recorder) sendOrForgive(ctx context.Context, requests []*ledgerv1.RecordRequest) ([]*ledgerv1.RecordResponse, error) {
	answers, err := r.send(ctx, requests)
	if err != nil && r.Forgive != nil {
		r.Forgive(err)
		return slices.Repeat([]*ledgerv1.RecordResponse{{Incomplete: true}}, len(requests)), nil
	}
	return answers, err
}

// Recall takes in the labels of tasks, for an agent that cannot see them for itself. A task that the
// ledger has not heard of makes the turn incomplete.
//
// A receiver may not read the log, and learns labels only as the answer to a record. One about the
// task itself would make an unknown task known and clean, so this one is about a reading of it.
func (t *Turn) Recall(ctx context.Context, taskIDs ...string) error {
	var tasks []Subject
	for _, id := range taskIDs {
		if task := (Subject{TaskID: id}); task.recordable() {
			tasks = append(tasks, task)
		} else {
			t.Add(nil, true)
		}
	}
	reading := Subject{MessageID: fmt.Sprintf("reading:%x", sha256.Sum256(fmt.Appendf(nil, "%q", taskIDs)))}
	answers, err := t.recorder.sendOrForgive(ctx, t.recorder.requests(reading, tasks, nil))
	for _, answer := range answers {
		t.Add(answer.Labels, answer.Incomplete)
	}
	return err
}
