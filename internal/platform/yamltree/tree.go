package yamltree

import "github.com/goccy/go-yaml/ast"

// Kind says what a node holds.
type Kind int

// The kinds of node.
const (
	Null Kind = iota
	Scalar
	List
	Mapping
)

// MaxWeight bounds a file as it would be with every alias written out: each
// node weighs its text plus nodeWeight.
const (
	MaxWeight  = 4 * MaxFileSize
	nodeWeight = 32
)

// Node is YAML with aliases and merges resolved. Scalars stay as they were
// typed, so "NO" is never false and "0600" never 384.
type Node struct {
	Kind    Kind
	Line    int
	Text    string
	Items   []*Node
	Entries []Entry
}

// Entry is one key of a mapping.
type Entry struct {
	Key   string
	Line  int
	Value *Node
}

type anchor struct {
	node   *Node
	weight int
}

// treeBuilder turns the parser's syntax into nodes.
type treeBuilder struct {
	*Report
	anchors map[string]anchor
	weight  int
	// broken is set once the tree no longer says what the file does.
	broken bool
}

func buildTree(r *Report, body ast.Node) *Node {
	b := treeBuilder{Report: r, anchors: map[string]anchor{}}
	if root := b.build(body, 0); !b.broken {
		return root
	}
	return nil
}

func (b *treeBuilder) fail(line int, format string, args ...any) *Node {
	b.broken = true
	b.Add(line, format, args...)
	return &Node{Line: line}
}

func (b *treeBuilder) build(syntax ast.Node, depth int) *Node {
	line := lineOf(syntax)
	if b.broken && b.weight > MaxWeight {
		return &Node{Line: line}
	}
	if depth > maxDepth {
		return b.fail(line, tooDeep, maxDepth)
	}
	b.weight += nodeWeight
	switch syntax := syntax.(type) {
	case nil, *ast.NullNode:
		return &Node{Line: line}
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
		n := &Node{Kind: List, Line: line}
		for _, item := range syntax.Values {
			n.Items = append(n.Items, b.build(item, depth+1))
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
		return b.fail(line, "found the tag %s; expected a plain value", Quote(syntax.Start.Value))
	case *ast.LiteralNode:
		return b.scalar(line, syntax.Value.Value)
	case *ast.StringNode:
		return b.scalar(line, syntax.Value)
	default:
		return b.scalar(line, syntax.GetToken().Value)
	}
}

func (b *treeBuilder) scalar(line int, text string) *Node {
	b.weight += len(text)
	return &Node{Kind: Scalar, Line: line, Text: text}
}

// alias cannot make a cycle, since an anchor is known only after its value.
func (b *treeBuilder) alias(line int, name string) *Node {
	target, ok := b.anchors[name]
	if !ok {
		return b.fail(line, "the alias %s has no anchor; expected one that is complete before this line", Quote("*"+name))
	}
	if b.weight += target.weight; b.weight > MaxWeight {
		return b.fail(line, "the aliases expand the file to more than %d MiB", MaxWeight>>20)
	}
	return target.node
}

func (b *treeBuilder) mapping(line int, pairs []*ast.MappingValueNode, depth int) *Node {
	n := &Node{Kind: Mapping, Line: line}
	seen := map[string]int{}
	var merged []Entry
	for _, pair := range pairs {
		keyLine := lineOf(pair.Key)
		key, value := b.build(pair.Key, depth+1), b.build(pair.Value, depth+1)
		if key.Kind != Scalar {
			if !b.broken {
				b.Add(keyLine, "found %s as a key; expected a name", key.Describe())
			}
			continue
		}
		if first, duplicate := seen[key.Text]; duplicate {
			b.Add(keyLine, "duplicate key %s; it is already on line %d", Quote(key.Text), first)
			continue
		}
		seen[key.Text] = keyLine
		if pair.Key.IsMergeKey() {
			merged = b.merge(keyLine, value)
		} else {
			n.Entries = append(n.Entries, Entry{key.Text, keyLine, value})
		}
	}
	// A mapping's own keys win over merged ones, and earlier merges over later.
	for _, e := range merged {
		if _, overridden := seen[e.Key]; !overridden {
			seen[e.Key] = e.Line
			n.Entries = append(n.Entries, e)
		}
	}
	if len(n.Entries) > maxEntries {
		return b.fail(line, tooManyEntries, maxEntries)
	}
	return n
}

func (b *treeBuilder) merge(line int, value *Node) []Entry {
	sources := []*Node{value}
	if value.Kind == List {
		sources = value.Items
	}
	var entries []Entry
	for _, source := range sources {
		if source.Kind != Mapping && !b.broken {
			b.fail(line, "<< merges %s; expected a mapping or a list of mappings", source.Describe())
		}
		entries = append(entries, source.Entries...)
	}
	return entries
}

// Weight is what the node adds to the file when it is written out.
func (n *Node) Weight() int {
	weight := nodeWeight + len(n.Text)
	for _, item := range n.Items {
		weight += item.Weight()
	}
	for _, e := range n.Entries {
		weight += nodeWeight + len(e.Key) + e.Value.Weight()
	}
	return weight
}

// Describe says what the node is, for a message.
func (n *Node) Describe() string {
	switch n.Kind {
	case Scalar:
		return Quote(n.Text)
	case List:
		return "a list"
	case Mapping:
		return "a mapping"
	default:
		return "empty"
	}
}
