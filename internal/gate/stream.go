package gate

import (
	"bytes"
	"context"
	"errors"
	"io"
)

// A stream is the agent's events, labelled. Those that arrive while the ledger is being told of
// others are recorded together. A failure ends it with an error event.
type stream struct {
	io.Closer
	x      *exchange
	ctx    context.Context
	events *eventReader
	ready  bytes.Buffer
	ended  bool
}

func (x *exchange) newStream(ctx context.Context, body io.ReadCloser) *stream {
	return &stream{Closer: body, x: x, ctx: ctx, events: newEventReader(body)}
}

func (s *stream) Read(p []byte) (int, error) {
	for s.ready.Len() == 0 && !s.ended {
		pieces, err := s.events.next()
		if s.ended = errors.Is(err, io.EOF); s.ended {
			err = nil
		}
		if err = errors.Join(s.pass(pieces), err); err != nil {
			s.ended = true
			refusal := s.x.badReply(s.ctx, err).After(s.x.decision.Verdict)
			s.ready.WriteString("event: error\n")
			piece{s.x.call.ErrorJSON(refusal), true}.writeTo(&s.ready)
		}
	}
	return s.ready.Read(p)
}

// pass makes pieces ready, as far as the first that cannot be read.
func (s *stream) pass(pieces []piece) (unreadable error) {
	var replies []*reply
	var places []int
	for i, p := range pieces {
		if !p.isData || len(bytes.TrimSpace(p.text)) == 0 {
			continue
		}
		r, err := readReply(p.text)
		if err == nil {
			replies, places = append(replies, r), append(places, i)
		} else if unreadable = s.x.unlessObserving(err); unreadable != nil {
			pieces = pieces[:i]
			break
		}
	}
	if err := s.x.labeller.label(s.ctx, replies...); err != nil {
		return err
	}
	for i, r := range replies {
		pieces[places[i]].text = r.labelled()
	}
	for _, p := range pieces {
		p.writeTo(&s.ready)
	}
	return unreadable
}
