package yamltree

import (
	"strings"

	"github.com/goccy/go-yaml/token"
)

// These keep a small file from costing much. The YAML parser's time grows with
// the square of a mapping's size, and it keeps every node's whole path.
const (
	maxTokens  = 50_000
	maxDepth   = 32
	maxEntries = 1000
	maxKey     = 255
	maxRun     = 100
)

const (
	tooManyTokens  = "the file has more than %d keys, values and marks between them"
	tooManyEntries = "a mapping or list has more than %d entries"
	tooDeep        = "the file is nested more than %d levels deep"
)

// fewEnoughMarks spares the lexer, which needs some 200 bytes for each token,
// a file that plainly has too many. Marks inside values count here too, hence the slack.
func fewEnoughMarks(r *Report, text string) bool {
	marks, number := 0, 0
	for line := range strings.Lines(text) {
		number++
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for _, mark := range []string{"[", "]", "{", "}", ",", ":", "&", "*", "!", "? ", "- "} {
			marks += strings.Count(line, mark)
		}
		if marks > 2*maxTokens {
			r.Add(number, tooManyTokens, maxTokens)
			return false
		}
	}
	return true
}

// noLongRuns refuses the repetitions whose cost in the lexer grows with their square.
func noLongRuns(r *Report, text string) bool {
	line, newlines, tabs, angles := 1, 0, 0, 0
	for _, c := range []byte(text) {
		switch c {
		case ' ':
		case '\t':
			tabs++
		case '\n':
			line, newlines, tabs = line+1, newlines+1, 0
		case '<':
			newlines, tabs, angles = 0, 0, angles+1
		default:
			newlines, tabs, angles = 0, 0, 0
		}
		if max(newlines, tabs, angles) > maxRun {
			r.Add(line, "the file has %q more than %d times in a row", string(c), maxRun)
			return false
		}
	}
	return true
}

// nesting follows how deep a stream of tokens is, closely enough for a limit.
type nesting struct {
	blocks   []block
	brackets int
	// properties counts anchors and tags in a row, each of which wraps all that follows.
	properties int
}

// block is a mapping or list that is written with indentation.
type block struct{ column, entries int }

// entry notes a key or a list item at a column, and returns how many its block has.
func (n *nesting) entry(column int) int {
	for len(n.blocks) > 0 && n.blocks[len(n.blocks)-1].column > column {
		n.blocks = n.blocks[:len(n.blocks)-1]
	}
	if len(n.blocks) == 0 || n.blocks[len(n.blocks)-1].column < column {
		n.blocks = append(n.blocks, block{column: column})
	}
	innermost := &n.blocks[len(n.blocks)-1]
	innermost.entries++
	return innermost.entries
}

func withinLimits(r *Report, tokens token.Tokens) bool {
	var n nesting
	var previous *token.Token
	count := 0
	for _, t := range tokens {
		entries, keyLength := 0, 0
		switch t.Type {
		case token.CommentType:
			continue
		case token.SequenceStartType, token.MappingStartType:
			n.brackets++
		case token.SequenceEndType, token.MappingEndType:
			n.brackets = max(n.brackets-1, 0)
		case token.SequenceEntryType, token.MappingKeyType:
			entries = n.entry(t.Position.Column)
		case token.MappingValueType:
			if previous == nil {
				break
			}
			if keyLength = len(previous.Value); n.brackets == 0 {
				entries = n.entry(previous.Position.Column)
			}
		}
		if t.Type == token.AnchorType || t.Type == token.TagType {
			n.properties++
		} else if previous == nil || previous.Type != token.AnchorType {
			n.properties = 0
		}
		previous = t
		count++
		switch line := t.Position.Line; {
		case count > maxTokens:
			r.Add(line, tooManyTokens, maxTokens)
		case n.brackets+len(n.blocks)+n.properties > maxDepth:
			r.Add(line, tooDeep, maxDepth)
		case entries > maxEntries:
			r.Add(line, tooManyEntries, maxEntries)
		case keyLength > maxKey:
			r.Add(line, "a key is longer than %d bytes", maxKey)
		default:
			continue
		}
		return false
	}
	return true
}
