package provenance

import (
	"cmp"
	"encoding/base64"
	"fmt"

	"google.golang.org/protobuf/types/known/timestamppb"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

// Sizes of pages. A request for more gets the most.
const (
	defaultRecordPage = 100
	maxRecordPage     = 1000
	defaultGraphPage  = 1000
	maxGraphPage      = 10_000
	// pageBytes ends a page early. With it, an answer of ordinary records fits gRPC's default limit.
	pageBytes = 3 << 20
)

// QueryError says what is wrong with a question.
type QueryError string

func (e QueryError) Error() string { return string(e) }

func badQuery(format string, args ...any) error { return QueryError(fmt.Sprintf(format, args...)) }

func pageSize(asked, byDefault, most uint32) int { return int(min(cmp.Or(asked, byDefault), most)) }

// token is a page token. It holds all that any node needs to go on.
type token struct {
	question subjectID // a hash of what was asked
	size     uint64    // of the prefix that the first page saw
	position uint64    // the next record, or never
	edges    uint64    // how many of a walk's edges are done, or never
}

func (t token) String() string {
	return base64.RawURLEncoding.EncodeToString(appendNumbers(t.question[:], t.size, t.position, t.edges))
}

func parseToken(text string, question subjectID, logSize uint64) (token, error) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	d := decoder{data: data}
	t := token{d.id(), d.number(), d.number(), d.number()}
	if err != nil || d.short || d.more() || t.question != question || t.size > logSize {
		return token{}, badQuery("pageToken is not from an answer to this question: repeat the request that gave it, changing only pageToken")
	}
	return t, nil
}

// Page is a question about one subject, pinned to a prefix of the log and a place in its answer.
type Page struct {
	token
	// Wait is the size that must have spread for a complete answer: give it to AwaitSpread.
	Wait uint64
}

// pin resolves where a question starts. A position past the end means the whole log. The answer has
// the labels of name and its ancestors, or with a nil name, of any subject.
func (l *Log) pin(name *ledgerv1.Subject, question subjectID, position *uint64, at *timestamppb.Timestamp, pageToken string) (page Page, err error) {
	if position != nil && at != nil {
		return page, badQuery("asOfPosition and asOfTime are both set: choose one")
	}
	if err := checkTimes(at); err != nil {
		return page, err
	}
	page = Page{question: question, size: l.committed().size}
	p := l.prefix(page.size)
	switch {
	case pageToken != "":
		page.token, err = parseToken(pageToken, question, page.size)
	case position != nil && *position < page.size:
		page.size = *position + 1
	case at != nil:
		// The cursor may see records that are newer than the head was, and the answer must rest on them.
		page.size = p.sizeAt(at)
	}
	// Nothing spreads to a subject that has no parents.
	if l.committed().spread < page.size && (name == nil || p.subject(idOf(name)).parented < page.size) {
		page.Wait = page.size
	}
	return page, cmp.Or(p.close(), err)
}

func checkTimes(times ...*timestamppb.Timestamp) error {
	for _, t := range times {
		if t != nil && !t.IsValid() {
			return badQuery("a time must be in the years 1 to 9999")
		}
	}
	return nil
}
