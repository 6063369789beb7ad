package envelope

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/wire"
)

// Claims are what an issuer signs, in either profile. Verified times are in UTC and whole
// microseconds, after the start of 1970 and before the year 10000.
type Claims struct {
	Issuer          string
	Caller          string
	Recipient       string
	Purpose         string
	ContextProtocol string
	MessageID       string
	Nonce           string
	Digest          [32]byte
	IssuedAt        time.Time
	ValidUntil      time.Time
}

// IdempotencyKey names the action that was authorized, whichever envelope authorized it. It is
// the hex SHA-256 of the caller, the recipient and the digest, each after its length in four
// big-endian bytes.
func (c *Claims) IdempotencyKey() string {
	return hashFields(c.Caller, c.Recipient, string(c.Digest[:]))
}

func hashFields(fields ...string) string {
	input := make([]byte, 0, 256)
	for _, field := range fields {
		input = append(binary.BigEndian.AppendUint32(input, uint32(len(field))), field...)
	}
	sum := sha256.Sum256(input)
	var text [2 * sha256.Size]byte
	hex.Encode(text[:], sum[:])
	return string(text[:])
}

// A claimReader takes claims out of an envelope's JSON. A profile first collects the members it
// knows with collect, then asks for each in its proper form. The first problem sticks.
type claimReader struct {
	text    string
	paths   []string
	members [maxPaths]member
	// ignored is the name of a member that was not collected, if there was one.
	ignored []byte
	err     error
}

const maxPaths = 20

type member struct {
	whole, value wire.Span
	children     int
}

// collect finds the members with these dotted paths. Names match exactly, and others are ignored.
func (c *claimReader) collect(text []byte, paths []string) {
	c.text, c.paths = string(text), paths
	r := wire.NewReader(text, wire.Signed)
	isObject := r.Kind() == '{'
	c.walk(r, "")
	if err := r.Close(); err != nil {
		c.fail("%s", predicate(err))
	} else if !isObject {
		c.fail("is not a JSON object")
	}
}

func (c *claimReader) walk(r *wire.Reader, parent string) (children int) {
	if !r.Enter('{') {
		return 0
	}
	for ; r.More(); children++ {
		start := r.Start()
		name := r.Name()
		i := c.find(parent, name)
		if i < 0 {
			c.ignored = name
			r.Skip()
			continue
		}
		valueStart := r.Start()
		c.members[i].children = c.walk(r, c.paths[i])
		c.members[i].whole = wire.Span{Start: start, End: r.End()}
		c.members[i].value = wire.Span{Start: valueStart, End: max(valueStart, r.End())}
	}
	return children
}

func (c *claimReader) find(parent string, name []byte) int {
	prefix := len(parent)
	if parent != "" {
		prefix += len(".")
	}
	for i, path := range c.paths {
		if len(path) == prefix+len(name) && path[prefix:] == string(name) &&
			strings.HasPrefix(path, parent) && strings.LastIndexByte(path, '.') == prefix-1 {
			return i
		}
	}
	return -1
}

func (c *claimReader) member(path string) member {
	for i := range c.paths {
		if c.paths[i] == path {
			return c.members[i]
		}
	}
	panic("envelope: " + path + " was not collected")
}

func (c *claimReader) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

// literal returns a member's JSON text, or "" after any problem.
func (c *claimReader) literal(path string) string {
	value := c.member(path).value
	if value.Empty() {
		c.fail("has no %s", path)
	}
	if c.err != nil {
		return ""
	}
	return c.text[value.Start:value.End]
}

// name returns a string that is neither empty nor past the limit for names.
func (c *claimReader) name(path string) string {
	literal := c.literal(path)
	if !strings.HasPrefix(literal, `"`) {
		c.fail("has a %s that is not a string", path)
		return ""
	}
	text := literal[1 : len(literal)-1]
	if strings.IndexByte(text, '\\') >= 0 {
		text = string(wire.Unquote([]byte(literal)))
	}
	if err := limit.Name(path, text); err != nil {
		c.fail("has a bad member: %w", err)
	}
	return text
}

func (c *claimReader) constant(path, want string) {
	if got := c.name(path); c.err == nil && got != want {
		c.fail("has %s %s, not %q", path, quote(got), want)
	}
}

func (c *claimReader) digest(path, prefix string) (digest [32]byte) {
	text := c.name(path)
	digits, ok := strings.CutPrefix(text, prefix)
	if !ok || strings.ToLower(digits) != digits || !decodeHex(digest[:], digits) {
		c.fail("has %s %s, not %s<64 lower-case hex digits>", path, quote(text), prefix)
	}
	return digest
}

func decodeHex(into []byte, digits string) bool {
	if len(digits) != 2*len(into) {
		return false
	}
	var scratch [128]byte
	_, err := hex.Decode(into, append(scratch[:0], digits...))
	return err == nil
}

func (c *claimReader) time(path string) time.Time {
	text := c.name(path)
	t, ok := parseTime(text)
	if !ok {
		c.fail("has %s %s, not an RFC 3339 time such as \"2027-01-15T12:00:00Z\"", path, quote(text))
	} else if t.UnixMicro() <= 0 || t.Year() > 9999 {
		c.fail("has %s %s, which is not between 1970 and 9999", path, quote(text))
	}
	return t
}

// period returns the two times, of which the second must be the later.
func (c *claimReader) period(fromPath, untilPath string) (from, until time.Time) {
	from, until = c.time(fromPath), c.time(untilPath)
	if !until.After(from) {
		c.fail("has %s %s, which is not after %s %s", untilPath, formatTime(until), fromPath, formatTime(from))
	}
	return from, until
}
