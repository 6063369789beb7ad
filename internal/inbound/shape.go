package inbound

import (
	"encoding/json/jsontext"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/wire"
)

// A shape is what a JSON value must be, unless it is null. A nil shape allows anything.
type shape struct {
	// kind is 't' for either boolean, and '0' for a count.
	kind jsontext.Kind
	// members, if set, are all that an object may have.
	members map[string]*shape
	items   *shape
}

var (
	text      = &shape{kind: '"'}
	texts     = &shape{kind: '[', items: text}
	flag      = &shape{kind: 't'}
	count     = &shape{kind: '0'}
	anyObject = &shape{kind: '{'}
)

var kindNames = map[jsontext.Kind]string{'"': "a string", '[': "an array", '{': "an object", 't': "true or false", '0': "a whole number"}

// A parser reads a request's body once. Its complaints never quote a value.
type parser struct {
	*wire.Reader
	body []byte
	// misshapen is the first thing that is good JSON, but that an SDK would refuse or read otherwise.
	misshapen *Refusal
	messageFacts
}

func newParser(body []byte) *parser {
	return &parser{Reader: wire.NewReader(body, wire.Signed), body: body}
}

// close returns what is wrong with the body as JSON.
func (p *parser) close() *Refusal {
	err := p.Close()
	if over, ok := errors.AsType[*limit.Error](err); ok {
		return tooLarge(&limit.Error{What: "the request", Max: over.Max, Unit: over.Unit})
	} else if err != nil {
		return malformed("the request %v", err)
	}
	return nil
}

func (p *parser) complain(format string, args ...any) {
	if p.misshapen == nil {
		p.misshapen = malformed(format, args...)
	}
}

// expect reports whether the next value is of this kind. If not, it skips it, and complains unless
// it is null.
func (p *parser) expect(what string, kind jsontext.Kind) bool {
	found := p.Kind()
	if found == kind || found == 'f' && kind == 't' {
		return true
	}
	if p.Skip(); found != 'n' && p.misshapen == nil {
		p.complain("%s must be %s", what, kindNames[kind])
	}
	return false
}

func (p *parser) enter(what string, kind jsontext.Kind) bool {
	return p.expect(what, kind) && p.Enter(kind)
}

func (p *parser) text(what string) string {
	if !p.expect(what, '"') {
		return ""
	}
	value, _ := p.Text()
	return string(value)
}

func (p *parser) value(what string, s *shape) {
	switch {
	case s == nil:
		p.Skip()
	case !p.expect(what, s.kind):
	case s.members != nil:
		for p.Enter('{'); p.More(); {
			p.member(what, string(p.Name()), s.members)
		}
	case s.items != nil:
		for p.Enter('['); p.More(); {
			p.value("each of "+what, s.items)
		}
	case s.kind == '0':
		if _, err := strconv.ParseUint(string(p.Value().In(p.body)), 10, 31); err != nil {
			p.complain("%s must be a whole number", what)
		}
	default:
		p.Skip()
	}
}

// member reads the value of a member that must be one of those allowed.
func (p *parser) member(of, name string, allowed map[string]*shape) {
	s, ok := allowed[name]
	if !ok && p.misshapen == nil {
		p.complain("%s has the member %.40q, which is none of %s", of, name, strings.Join(slices.Sorted(maps.Keys(allowed)), ", "))
	}
	p.value(name, s)
}

// spelling returns the known name that some parser takes this one for, or "". Go's decoder ignores
// case, ProtoJSON accepts snake_case, and CGI reads a header's "-" and "_" alike.
func spelling(name string, known []string) string {
	name = unpunctuated.Replace(name)
	for _, k := range known {
		if len(name) >= len(k)-strings.Count(k, "-") && strings.EqualFold(name, unpunctuated.Replace(k)) {
			return k
		}
	}
	return ""
}

var unpunctuated = strings.NewReplacer("_", "", "-", "")
