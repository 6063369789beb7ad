package policy

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/wire"
)

// Parse reads a policy file in YAML or JSON, and checks each entry by itself. Whether a
// receiver's issuers exist is for Compile to say, since they may be in the ledger already.
// Errors name the line and the member.
func Parse(text []byte) (*File, error) {
	if len(text) > limit.PolicyBytes {
		return nil, &limit.Error{What: "the policy file", Max: limit.PolicyBytes, Unit: "bytes"}
	}
	root, err := onlyDocument(respellJSON(text))
	if err != nil {
		return nil, err
	}
	d := decoder{budget: limit.PolicyBytes}
	var f File
	d.mapping(root, "the policy", members{
		"issuers":   func(n *yaml.Node, name string) { f.Issuers = entries(&d, n, name, d.issuer) },
		"receivers": func(n *yaml.Node, name string) { f.Receivers = entries(&d, n, name, d.receiver) },
	})
	if d.err != nil {
		return nil, d.err
	}
	return f.sorted(), nil
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// respellJSON makes JSON the subset of YAML that it is meant to be: the library does not know
// surrogate pairs. Every line stays where it was.
func respellJSON(text []byte) []byte {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if !jsontext.Value(text).IsValid() {
		return text
	}
	return jsonString.ReplaceAllFunc(text, func(quoted []byte) []byte {
		return strconv.AppendQuoteToASCII(nil, string(wire.Unquote(quoted)))
	})
}

// onlyDocument refuses an empty file, since applying one with prune would remove everything.
func onlyDocument(text []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for stream := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := stream.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the policy file is empty; for a policy that accepts nothing, write \"receivers: []\"")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("the policy file is not valid YAML or JSON: %.200s%s", syntaxProblem(err), strayCharacter(text))
		case isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document starts; put all issuers and receivers in one", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// syntaxProblem also names the line where an unclosed quote or bracket began.
func syntaxProblem(err error) string {
	e, ok := errors.AsType[*yaml.LoadError](err)
	switch {
	case !ok:
		return err.Error()
	case e.Mark.Line == 0:
		return e.Message
	case e.ContextMsg == "" || e.ContextMark.Line == e.Mark.Line:
		return fmt.Sprintf("line %d: %s", e.Mark.Line, e.Message)
	}
	return fmt.Sprintf("line %d: %s, %s that starts on line %d", e.Mark.Line, e.Message, e.ContextMsg, e.ContextMark.Line)
}

// strayCharacter points at what pasting leaves in a file, which the library's errors do not name.
func strayCharacter(text []byte) string {
	number, isJSON := 0, bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
	for line := range strings.Lines(string(text)) {
		number++
		switch line = strings.TrimLeft(line, " "); {
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf("; line %d is a Markdown fence", number)
		case strings.HasPrefix(line, "\t") && !isJSON:
			return fmt.Sprintf("; line %d is indented with a tab, and YAML takes only spaces", number)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf("; line %d has a no-break space", number)
		}
	}
	return ""
}

func entries[E entry](d *decoder, n *yaml.Node, name string, read func(*yaml.Node) (E, error)) []E {
	var list []E
	lines := map[string]int{}
	d.sequence(n, name, func(item *yaml.Node) {
		e, err := read(item)
		if err != nil {
			d.fail(item, "%w", err)
		} else if first, seen := lines[e.name()]; seen {
			d.fail(item, "%w, first on line %d", listedTwice(e), first)
		}
		lines[e.name()] = item.Line
		list = append(list, e)
	})
	return list
}

func (d *decoder) issuer(n *yaml.Node) (issuer Issuer, err error) {
	keys := func(n *yaml.Node, name string) {
		d.sequence(n, name, func(item *yaml.Node) { issuer.JWKS.Keys = append(issuer.JWKS.Keys, d.key(item)) })
	}
	d.mapping(n, "an issuer", members{
		"id":   d.text(&issuer.ID),
		"jwks": func(n *yaml.Node, name string) { d.mapping(n, name, members{"keys": keys}) },
	})
	_, err = issuer.compile()
	return issuer, err
}

func (d *decoder) key(n *yaml.Node) (key envelope.JWK) {
	d.mapping(n, "a key", members{
		"kty":     d.text(&key.KeyType),
		"crv":     d.text(&key.Curve),
		"kid":     d.text(&key.KeyID),
		"x":       d.text(&key.X),
		"y":       d.text(&key.Y),
		"alg":     d.text(&key.Algorithm),
		"use":     d.text(&key.Use),
		"key_ops": d.texts(&key.Operations),
		"ext":     d.text(new(string)), // WebCrypto exports it, and it says nothing about verifying
		"d": func(n *yaml.Node, _ string) {
			d.fail(n, "the member \"d\" makes this a private key; remove it, for a policy holds public keys only")
		},
	})
	return key
}

func (d *decoder) receiver(n *yaml.Node) (r Receiver, err error) {
	d.mapping(n, "a receiver", members{
		"recipient":       d.text(&r.Recipient),
		"profile":         d.text((*string)(&r.Profile)),
		"issuers":         d.texts(&r.Issuers),
		"purposes":        d.texts(&r.Purposes),
		"maxLifetime":     d.scalar(func(text string) error { return r.MaxLifetime.UnmarshalText([]byte(text)) }),
		"capacity":        d.scalar(func(text string) (err error) { r.Capacity, err = parseCapacity(text); return err }),
		"denyCallers":     d.texts(&r.DenyCallers),
		"contextProtocol": d.text(&r.ContextProtocol),
		"extensionUri":    d.text(&r.ExtensionURI),
		"metadataKey":     d.text(&r.MetadataKey),
		"acquisitionUrl":  d.text(&r.AcquisitionURL),
	})
	if err := r.check(); err != nil {
		return r, r.blame(err)
	}
	return r, nil
}

// parseCapacity refuses 0, which a File would take for the default.
func parseCapacity(text string) (uint64, error) {
	capacity, err := strconv.ParseUint(strings.ReplaceAll(text, "_", ""), 10, 64)
	if err != nil || capacity == 0 {
		return 0, fmt.Errorf("%.60q is not a positive whole number in plain digits, such as 10000000", text)
	}
	return capacity, nil
}
