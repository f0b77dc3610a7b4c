// Package yamltree reads YAML that may be hostile into a tree that knows its lines, at a bounded cost.
package yamltree

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/failoverd/failoverd/internal/platform/textfile"
)

// MaxFileSize is the size of the largest file, in bytes.
const MaxFileSize = 1 << 20

// Read returns a file's text in UTF-8 and its tree. The tree is nil if the report says why there is none.
// A file that has one keeps to the limits, and so is safe to give to any other decoder.
func Read(r *Report, data []byte) (text string, root *Node) {
	text, ok := readText(r, data)
	if !ok {
		return "", nil
	}
	if body, ok := readDocument(r, text); ok {
		root = buildTree(r, body)
	}
	return text, root
}

// readDocument returns the file's one YAML document, or reports why not.
func readDocument(r *Report, text string) (ast.Node, bool) {
	if !fewEnoughMarks(r, text) || !noLongRuns(r, text) {
		return nil, false
	}
	tokens := lexer.Tokenize(text)
	if !withinLimits(r, tokens) || !oneDocument(r, tokens) {
		return nil, false
	}
	// Duplicates are left to the tree, which reports them all.
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		line, message := 1, err.Error()
		if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
			line, message = syntax.GetToken().Position.Line, syntax.GetMessage()
		}
		if lines := strings.Split(text, "\n"); line >= 1 && line <= len(lines) && strings.Contains(lines[line-1], "\u00a0") {
			message = "the line has a no-break space (U+00A0), which is not a space in YAML; " + message
		}
		r.Add(line, "this is not valid YAML: %.200s", message)
		return nil, false
	}
	for _, document := range file.Docs {
		if _, isDirective := document.Body.(*ast.DirectiveNode); !isDirective && document.Body != nil {
			return document.Body, true
		}
	}
	r.Add(1, "the file is empty; expected at least cluster, regions and servers")
	return nil, false
}

// oneDocument looks at tokens because the parser silently drops whatever
// follows an empty document.
func oneDocument(r *Report, tokens token.Tokens) bool {
	var begun, ended bool
	directiveLine := 0
	for _, t := range tokens {
		switch {
		case t.Type == token.DirectiveType:
			directiveLine = t.Position.Line
		case t.Type == token.CommentType, t.Position.Line == directiveLine:
		case t.Type == token.DocumentHeaderType, t.Type == token.DocumentEndType:
			begun, ended = true, begun
		case ended:
			r.Add(t.Position.Line, "a second YAML document starts here; expected one for the whole cluster")
			return false
		default:
			begun = true
		}
	}
	return true
}

func readText(r *Report, data []byte) (string, bool) {
	if len(data) > MaxFileSize {
		r.Add(1, "the file is larger than the limit of %d MiB", MaxFileSize>>20)
		return "", false
	}
	text := strings.ToValidUTF8(textfile.Decode(data), string(utf8.RuneError))
	if at := strings.IndexFunc(text, func(c rune) bool { return c < ' ' && c != '\n' && c != '\t' }); at >= 0 {
		c, _ := utf8.DecodeRuneInString(text[at:])
		r.Add(1+strings.Count(text[:at], "\n"),
			"found the control character %U; expected text in UTF-8, or in UTF-16 with a byte-order mark", c)
		return "", false
	}
	return text, true
}

func lineOf(n ast.Node) int {
	if n == nil || n.GetToken() == nil {
		return 1
	}
	return n.GetToken().Position.Line
}
