package server

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/taint"
)

type recordCall = call[*ledgerv1.RecordRequest, ledgerv1.RecordResponse]

var derive = method[*ledgerv1.RecordRequest, ledgerv1.RecordResponse]{
	name:     "Record",
	validate: validateRecord,
	check:    checkRecord,
	finish: func(c *recordCall, result *fsm.Result) {
		c.resp.Position = result.Position
		c.resp.Labels, c.resp.Incomplete, c.resp.Ambiguous = result.Taint.Labels, result.Taint.Incomplete, result.Taint.Ambiguous
	},
}

// Record implements the LedgerService.
func (s *Server) Record(ctx context.Context, req *ledgerv1.RecordRequest) (*ledgerv1.RecordResponse, error) {
	return derive.one(ctx, s, req)
}

// RecordBatch implements the LedgerService.
func (s *Server) RecordBatch(ctx context.Context, req *ledgerv1.RecordBatchRequest) (*ledgerv1.RecordBatchResponse, error) {
	calls, err := derive.many(ctx, s, req.Calls)
	return &ledgerv1.RecordBatchResponse{Results: results(calls, func(to *ledgerv1.RecordResult, c *recordCall) {
		to.Response, to.Error = c.result()
	})}, err
}

func validateRecord(req *ledgerv1.RecordRequest) error {
	if len(req.Parents) > limit.Parents {
		return &limit.Error{What: "the list of parents", Max: limit.Parents, Unit: "subjects"}
	}
	for i, parent := range req.Parents {
		if err := validateSubject(parent); err != nil {
			return fmt.Errorf("parents[%d]: %w", i, err)
		}
	}
	if len(req.Declassify) > 0 || req.Reason != "" {
		if err := validateReason(req.Reason); err != nil {
			return err
		}
	}
	return errors.Join(limit.Name("agent", req.Agent), validateSubject(req.Subject), taint.Validate(req.Labels), taint.Validate(req.Declassify))
}

func validateReason(reason string) error {
	if len(reason) <= limit.NameBytes {
		reason = strings.TrimSpace(reason)
	}
	return limit.Name("reason", reason)
}

func validateSubject(s *ledgerv1.Subject) error {
	switch {
	case s.GetMessageId() != "" && s.TaskId == "" && s.ArtifactId == "":
		return limit.Name("messageId", s.MessageId)
	case s.GetTaskId() != "" && s.MessageId == "" && s.ArtifactId == "":
		return limit.Name("taskId", s.TaskId)
	case s.GetTaskId() != "" && s.MessageId == "":
		return errors.Join(limit.Name("taskId", s.TaskId), limit.Name("artifactId", s.ArtifactId))
	}
	return errors.New(`a subject is {"messageId"}, {"taskId"} or {"taskId", "artifactId"}`)
}

func checkRecord(sess session, c *recordCall, batch *fsm.Batch) *connect.Error {
	req := c.req
	if denied := sess.actsFor(req.Agent); denied != nil {
		return denied
	}
	if len(req.Declassify) > 0 {
		if denied := sess.needs(fsm.RoleDeclassifier); denied != nil {
			return denied
		}
	}
	c.subject = req.Subject
	return sess.appendRecord(batch, c.attempt, &ledgerv1.Record{
		Kind: audit.KindDerived, Agent: req.Agent, Subject: req.Subject, Parents: req.Parents,
		Labels: taint.Union(req.Labels), Declassify: taint.Union(req.Declassify), Reason: req.Reason,
	})
}

// appendRecord keys the attempt by the whole record, so that an attempt id which is used again for
// another record loses nothing.
func (sess session) appendRecord(batch *fsm.Batch, attempt []byte, r *ledgerv1.Record) *connect.Error {
	r.Principal = sess.token.Name
	for _, subject := range append([]*ledgerv1.Subject{r.Subject}, r.Parents...) {
		subject.ProtoReflect().SetUnknown(nil) // or a caller could put any bytes into the Raft log
	}
	content, err := proto.Marshal(r)
	if err == nil {
		err = batch.Append(sess.admin.Revision, fsm.AttemptKey(attempt, content), r)
	}
	if err != nil {
		return coded(err)
	}
	return nil
}
