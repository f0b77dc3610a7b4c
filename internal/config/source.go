package config

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize is the size of the largest topology file, in bytes.
const MaxFileSize = 1 << 20

// readDocument returns the file's one YAML document, or reports why not.
func readDocument(r *report, data []byte) (ast.Node, bool) {
	if len(data) > MaxFileSize {
		r.add(1, "the file is larger than the limit of %d MiB", MaxFileSize>>20)
		return nil, false
	}
	text, ok := readText(r, data)
	if !ok || !fewEnoughMarks(r, text) || !noLongRuns(r, text) {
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
		r.add(line, "this is not valid YAML: %.200s", message)
		return nil, false
	}
	for _, document := range file.Docs {
		if _, isDirective := document.Body.(*ast.DirectiveNode); !isDirective && document.Body != nil {
			return document.Body, true
		}
	}
	r.add(1, "the file is empty; expected at least cluster, regions and servers")
	return nil, false
}

// oneDocument looks at tokens because the parser silently drops whatever
// follows an empty document.
func oneDocument(r *report, tokens token.Tokens) bool {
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
			r.add(t.Position.Line, "a second YAML document starts here; expected one for the whole cluster")
			return false
		default:
			begun = true
		}
	}
	return true
}

func readText(r *report, data []byte) (string, bool) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		r.add(1, "the file is not text: %v", err)
		return "", false
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	if at := strings.IndexFunc(text, func(c rune) bool { return c < ' ' && c != '\n' && c != '\t' }); at >= 0 {
		c, _ := utf8.DecodeRuneInString(text[at:])
		r.add(1+strings.Count(text[:at], "\n"), "found the control character %U; expected text in UTF-8, or in UTF-16 with a byte-order mark", c)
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
