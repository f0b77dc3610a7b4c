package config

import "github.com/goccy/go-yaml/ast"

type kind int

const (
	null kind = iota
	scalar
	list
	mapping
)

// maxWeight bounds a file as it would be with every alias written out: each
// node weighs its text plus nodeWeight.
const (
	maxWeight  = 4 * MaxFileSize
	nodeWeight = 32
)

// node is YAML with aliases and merges resolved. Scalars stay as they were
// typed, so "NO" is never false and "0600" never 384.
type node struct {
	kind    kind
	line    int
	text    string
	items   []*node
	entries []entry
}

type entry struct {
	key   string
	line  int
	value *node
}

type anchor struct {
	node   *node
	weight int
}

// treeBuilder turns the parser's syntax into nodes.
type treeBuilder struct {
	*report
	anchors map[string]anchor
	weight  int
	// broken is set once the tree no longer says what the file does.
	broken bool
}

func buildTree(r *report, body ast.Node) (*node, bool) {
	b := treeBuilder{report: r, anchors: map[string]anchor{}}
	root := b.build(body, 0)
	return root, !b.broken
}

func (b *treeBuilder) fail(line int, format string, args ...any) *node {
	b.broken = true
	b.add(line, format, args...)
	return &node{line: line}
}

func (b *treeBuilder) build(syntax ast.Node, depth int) *node {
	line := lineOf(syntax)
	if b.broken && b.weight > maxWeight {
		return &node{line: line}
	}
	if depth > maxDepth {
		return b.fail(line, tooDeep, maxDepth)
	}
	b.weight += nodeWeight
	switch syntax := syntax.(type) {
	case nil, *ast.NullNode:
		return &node{line: line}
	case *ast.MappingNode:
		return b.mapping(line, syntax.Values, depth)
	case *ast.MappingValueNode:
		return b.mapping(line, []*ast.MappingValueNode{syntax}, depth)
	case *ast.MappingKeyNode:
		return b.build(syntax.Value, depth+1)
	case *ast.SequenceNode:
		if len(syntax.Values) > maxEntries {
			return b.fail(line, tooManyEntries, maxEntries)
		}
		n := &node{kind: list, line: line}
		for _, item := range syntax.Values {
			n.items = append(n.items, b.build(item, depth+1))
		}
		return n
	case *ast.AnchorNode:
		before := b.weight
		n := b.build(syntax.Value, depth+1)
		b.anchors[syntax.Name.GetToken().Value] = anchor{n, b.weight - before}
		return n
	case *ast.AliasNode:
		return b.alias(line, syntax.Value.GetToken().Value)
	case *ast.TagNode:
		switch syntax.Start.Value {
		case "!!str", "!!int", "!!float", "!!bool", "!!map", "!!seq":
			return b.build(syntax.Value, depth+1)
		}
		return b.fail(line, "found the tag %s; expected a plain value", quote(syntax.Start.Value))
	case *ast.LiteralNode:
		return b.scalar(line, syntax.Value.Value)
	case *ast.StringNode:
		return b.scalar(line, syntax.Value)
	default:
		return b.scalar(line, syntax.GetToken().Value)
	}
}

func (b *treeBuilder) scalar(line int, text string) *node {
	b.weight += len(text)
	return &node{kind: scalar, line: line, text: text}
}

// alias cannot make a cycle, since an anchor is known only after its value.
func (b *treeBuilder) alias(line int, name string) *node {
	target, ok := b.anchors[name]
	if !ok {
		return b.fail(line, "the alias %s has no anchor; expected one that is complete before this line", quote("*"+name))
	}
	if b.weight += target.weight; b.weight > maxWeight {
		return b.fail(line, "the aliases expand the file to more than %d MiB", maxWeight>>20)
	}
	return target.node
}

func (b *treeBuilder) mapping(line int, pairs []*ast.MappingValueNode, depth int) *node {
	n := &node{kind: mapping, line: line}
	seen := map[string]int{}
	var merged []entry
	for _, pair := range pairs {
		keyLine := lineOf(pair.Key)
		key, value := b.build(pair.Key, depth+1), b.build(pair.Value, depth+1)
		if key.kind != scalar {
			if !b.broken {
				b.add(keyLine, "found %s as a key; expected a name", key.describe())
			}
			continue
		}
		if first, duplicate := seen[key.text]; duplicate {
			b.add(keyLine, "duplicate key %s; it is already on line %d", quote(key.text), first)
			continue
		}
		seen[key.text] = keyLine
		if pair.Key.IsMergeKey() {
			merged = b.merge(keyLine, value)
		} else {
			n.entries = append(n.entries, entry{key.text, keyLine, value})
		}
	}
	// A mapping's own keys win over merged ones, and earlier merges over later.
	for _, e := range merged {
		if _, overridden := seen[e.key]; !overridden {
			seen[e.key] = e.line
			n.entries = append(n.entries, e)
		}
	}
	if len(n.entries) > maxEntries {
		return b.fail(line, tooManyEntries, maxEntries)
	}
	return n
}

func (b *treeBuilder) merge(line int, value *node) []entry {
	sources := []*node{value}
	if value.kind == list {
		sources = value.items
	}
	var entries []entry
	for _, source := range sources {
		if source.kind != mapping && !b.broken {
			b.fail(line, "<< merges %s; expected a mapping or a list of mappings", source.describe())
		}
		entries = append(entries, source.entries...)
	}
	return entries
}

// weight is what the node adds to the file when it is written out.
func (n *node) weight() int {
	weight := nodeWeight + len(n.text)
	for _, item := range n.items {
		weight += item.weight()
	}
	for _, e := range n.entries {
		weight += nodeWeight + len(e.key) + e.value.weight()
	}
	return weight
}

func (n *node) describe() string {
	switch n.kind {
	case scalar:
		return quote(n.text)
	case list:
		return "a list"
	case mapping:
		return "a mapping"
	default:
		return "empty"
	}
}
