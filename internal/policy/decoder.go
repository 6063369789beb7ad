package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/replay-ledger/ledgerd/internal/limit"
)

// A decoder walks YAML nodes strictly. The library's own decoding would not do: it drops a null
// from a list, rounds a fraction into an integer, names Go types in its errors, and takes
// quadratic time over a large mapping. The first error sticks.
type decoder struct {
	// budget is the bytes still to be read, counting an alias each time it is followed.
	budget int
	err    error
}

// members maps the names that a mapping may have to the functions that read their values.
type members map[string]func(value *yaml.Node, name string)

// maxMergeDepth stops a mapping that merges itself.
const maxMergeDepth = 16

func (d *decoder) fail(n *yaml.Node, format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf("line %d: %w", n.Line, fmt.Errorf(format, args...))
	}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func follow(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

var kindNames = map[yaml.Kind]string{
	yaml.ScalarNode:   "a single value",
	yaml.SequenceNode: "a list, such as [a, b]",
	yaml.MappingNode:  "a mapping of names to values",
}

// expect returns the node that n stands for, or nil if it is not of this kind.
func (d *decoder) expect(n *yaml.Node, kind yaml.Kind, what string) *yaml.Node {
	target := follow(n)
	switch d.budget -= len(target.Value) + 1; {
	case d.budget < 0:
		d.fail(n, "%w", &limit.Error{What: "the policy file, with its aliases written out,", Max: limit.PolicyBytes, Unit: "bytes"})
	case isNull(target):
		d.fail(n, "%s has no value", what)
	case target.Kind != kind:
		d.fail(n, "%s must be %s", what, kindNames[kind])
	case target.Style&yaml.TaggedStyle != 0 && target.Tag != "!!str":
		d.fail(n, "%s has the tag %.60q, which is not supported", what, target.Tag)
	}
	if d.err != nil {
		return nil
	}
	return target
}

func (d *decoder) mapping(n *yaml.Node, what string, known members) {
	d.mergeMapping(n, what, known, map[string]bool{}, 0)
}

// mergeMapping reads the members that are not yet set, and then those that "<<" brings in.
func (d *decoder) mergeMapping(n *yaml.Node, what string, known members, set map[string]bool, depth int) {
	if depth > maxMergeDepth {
		d.fail(n, "%w", &limit.Error{What: "merging with <<", Max: maxMergeDepth, Unit: "levels of nesting"})
	}
	if n = d.expect(n, yaml.MappingNode, what); n == nil {
		return
	}
	var merged []*yaml.Node
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := d.expect(pair[0], yaml.ScalarNode, "a member's name"), pair[1]
		if key == nil {
			return
		}
		switch name := key.Value; {
		case seen[name]:
			d.fail(key, "%s has the member %q twice", what, name)
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = value.Content
		case key.Tag == "!!merge":
			merged = pair[1:]
		case known[name] == nil:
			d.fail(key, "unknown member %.60q in %s, which may have %s", name, what, known)
		case !set[name]:
			set[name] = true
			if !isNull(follow(value)) { // as in JSON, null is the same as leaving a member out
				known[name](value, name)
			}
		}
		seen[key.Value] = true
	}
	for _, source := range merged {
		d.mergeMapping(source, what, known, set, depth+1)
	}
}

// String lists the names to choose from. A key's "d" is known only so that it can be refused.
func (m members) String() string {
	return strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(m)), func(name string) bool { return name == "d" }), ", ")
}

func (d *decoder) sequence(n *yaml.Node, what string, read func(item *yaml.Node)) {
	if n = d.expect(n, yaml.SequenceNode, what); n == nil {
		return
	}
	for _, item := range n.Content {
		if read(item); d.err != nil {
			return
		}
	}
}

// scalar reads a value as it was typed, so that a kid of 007 or a purpose of no stays that text.
func (d *decoder) scalar(parse func(text string) error) func(*yaml.Node, string) {
	return func(n *yaml.Node, name string) {
		if value := d.expect(n, yaml.ScalarNode, name); value != nil {
			if err := parse(value.Value); err != nil {
				d.fail(n, "%s: %w", name, err)
			}
		}
	}
}

func (d *decoder) text(into *string) func(*yaml.Node, string) {
	return d.scalar(func(text string) error { *into = text; return nil })
}

func (d *decoder) texts(into *[]string) func(*yaml.Node, string) {
	add := d.scalar(func(text string) error { *into = append(*into, text); return nil })
	return func(n *yaml.Node, name string) {
		what := "an entry of " + name
		d.sequence(n, name, func(item *yaml.Node) { add(item, what) })
	}
}
