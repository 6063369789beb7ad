package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"strings"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/internal/cmdline"
)

// subjectFlags name a message, a task, or an artifact of a task.
type subjectFlags struct {
	MessageID string `arg:"" optional:"" name:"message-id" help:"The message's id."`
	Task      string `placeholder:"ID" help:"A task instead of a message."`
	Artifact  string `placeholder:"ID" help:"An artifact of that task."`
}

// Validate is called by kong.
func (s *subjectFlags) Validate() error {
	if (s.MessageID == "") == (s.Task == "") || s.Artifact != "" && s.Task == "" {
		return errors.New("name one subject: a message's id, or --task ID, or --task ID --artifact ID")
	}
	return nil
}

func (s *subjectFlags) subject() *ledgerv1.Subject {
	return &ledgerv1.Subject{MessageId: s.MessageID, TaskId: s.Task, ArtifactId: s.Artifact}
}

// parentFlags name any number of subjects.
type parentFlags struct {
	Parent         []string `sep:"none" placeholder:"ID" help:"A message that it was derived from. Repeatable."`
	ParentTask     []string `sep:"none" placeholder:"ID" help:"A task that it was derived from. Repeatable."`
	ParentArtifact []string `sep:"none" placeholder:"TASK,ARTIFACT" help:"An artifact that it was derived from. Repeatable."`
}

func (p *parentFlags) parents() (parents []*ledgerv1.Subject, err error) {
	for _, id := range p.Parent {
		parents = append(parents, &ledgerv1.Subject{MessageId: id})
	}
	for _, id := range p.ParentTask {
		parents = append(parents, &ledgerv1.Subject{TaskId: id})
	}
	for _, pair := range p.ParentArtifact {
		ids, err := csv.NewReader(strings.NewReader(pair)).ReadAll()
		if err != nil || len(ids) != 1 || len(ids[0]) != 2 || ids[0][1] == "" {
			return nil, fmt.Errorf("--parent-artifact %q is not TASK,ARTIFACT; put an id that has a comma in double quotes", pair)
		}
		parents = append(parents, &ledgerv1.Subject{TaskId: ids[0][0], ArtifactId: ids[0][1]})
	}
	return parents, nil
}

// asOfFlags ask about the log as it once stood.
type asOfFlags struct {
	AsOfPosition *uint64      `xor:"as-of" placeholder:"N" help:"Answer as the log stood through this position."`
	AsOfTime     cmdline.Time `xor:"as-of" placeholder:"TIME" help:"Answer as it stood at this time."`
}
