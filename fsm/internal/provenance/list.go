package provenance

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
)

// One call scans at most this many bytes of lines, and parses at most this many of them.
const (
	scanBytes  = 64 << 20
	parseBytes = 8 << 20
)

var kinds = []string{audit.KindAuthorized, audit.KindRefused, audit.KindDerived, audit.KindFlagged, audit.KindAdmin}

// A list's token is a position, which means the same under any filter.
var listQuestion = hashFields("list")

// span is a range of positions and of times. Both ends are included, and may be nil.
type span struct {
	fromPosition, toPosition *uint64
	fromTime, toTime         *timestamppb.Timestamp
}

func (s span) check() error {
	if err := checkTimes(s.fromTime, s.toTime); err != nil {
		return err
	}
	if s.fromPosition != nil && s.toPosition != nil && *s.fromPosition > *s.toPosition {
		return badQuery("fromPosition %d is after toPosition %d", *s.fromPosition, *s.toPosition)
	}
	if s.fromTime != nil && s.toTime != nil && s.fromTime.AsTime().After(s.toTime.AsTime()) {
		return badQuery("fromTime is after toTime")
	}
	return nil
}

// resolve returns the shortest range [from, to) of p that holds every record in the span. It may
// be empty, with from past the end of the log.
func (s span) resolve(p prefix) (from, to uint64) {
	to = p.size
	if s.fromPosition != nil {
		from = *s.fromPosition
	}
	if s.fromTime != nil {
		from = max(from, min(p.firstSince(s.fromTime), p.size))
	}
	if s.toPosition != nil && *s.toPosition < to {
		to = *s.toPosition + 1
	}
	if s.toTime != nil {
		to = min(to, p.sizeAt(s.toTime))
	}
	return from, to
}

// passed reports whether the log has grown beyond the span.
func (s span) passed(h head) bool {
	return s.toPosition != nil && *s.toPosition < h.size ||
		s.toTime != nil && stampOf(s.toTime.AsTime().UnixMicro()) < h.latest
}

// List returns a page of the records that match req, and never waits. With req.Follow the page has
// a token even at the end of the log, and atEnd then says so.
func (l *Log) List(req *ledgerv1.ListRecordsRequest, pageToken string) (res *ledgerv1.ListRecordsResponse, atEnd bool, err error) {
	within := span{req.FromPosition, req.ToPosition, req.FromTime, req.ToTime}
	if err := within.check(); err != nil {
		return nil, false, err
	}
	if req.Kind != "" && !slices.Contains(kinds, req.Kind) {
		return nil, false, badQuery("kind is %.40q: it must be one of %s", req.Kind, strings.Join(kinds, ", "))
	}
	h := l.committed()
	t := token{question: listQuestion, size: h.size}
	if pageToken != "" {
		if t, err = parseToken(pageToken, listQuestion, h.size); err != nil {
			return nil, false, err
		}
	}
	if req.Follow {
		t.size = h.size
	}
	p := l.prefix(t.size)
	from, to := within.resolve(p)
	res = &ledgerv1.ListRecordsResponse{LogSize: p.size}
	res.Records, t.position = p.scan(req, max(from, t.position), to)
	if t.position < to || req.Follow && !within.passed(h) {
		res.NextPageToken = t.String()
		atEnd = t.position >= to
	}
	return res, atEnd, p.close()
}

// scan returns a page of matches in [from, to), and the position to go on from.
func (p prefix) scan(req *ledgerv1.ListRecordsRequest, from, to uint64) (page []*ledgerv1.Record, next uint64) {
	var needles [][]byte
	for _, value := range []string{req.Recipient, req.Caller, req.Issuer, req.KeyThumbprint, req.Principal, req.Kind, req.Label} {
		if value != "" {
			needles = append(needles, audit.Quote(value))
		}
	}
	most := pageSize(req.PageSize, defaultRecordPage, maxRecordPage)
	var scanned, parsed, size int
	for position, line := range p.lines(from, to) {
		if len(page) == most || size >= pageBytes || scanned >= scanBytes || parsed >= parseBytes {
			return page, position
		}
		scanned += len(line)
		if slices.ContainsFunc(needles, func(needle []byte) bool { return !bytes.Contains(line, needle) }) {
			continue
		}
		parsed += len(line)
		if r := p.parse(position, line); matches(req, r) {
			page, size = append(page, r), size+proto.Size(r)
		}
	}
	return page, max(from, to)
}

func matches(req *ledgerv1.ListRecordsRequest, r *ledgerv1.Record) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	at := r.Time.AsTime()
	return is(req.Recipient, cmp.Or(r.Recipient, r.Agent)) && is(req.Caller, r.Caller) && is(req.Issuer, r.Issuer) &&
		is(req.KeyThumbprint, r.KeyThumbprint) && is(req.Principal, r.Principal) && is(req.Kind, r.Kind) &&
		(req.Label == "" || slices.Contains(r.Labels, req.Label)) &&
		(req.FromTime == nil || !at.Before(req.FromTime.AsTime())) &&
		(req.ToTime == nil || !at.After(req.ToTime.AsTime()))
}
