package sqltext

import "bytes"

// Verb is what a statement does, as far as its first words say.
type Verb uint8

// The verbs.
const (
	// Other takes no snapshot, or may not.
	Other Verb = iota
	// Query takes a snapshot, and may write through a function.
	Query
	Write
	// Define changes something, but is not worth asking for its transaction's id: it is DDL, or may commit by itself.
	Define
	Copy
	Begin
	// Commit is a plain COMMIT or END, and OtherCommit one that chains or has two phases.
	Commit
	OtherCommit
	Rollback
)

// Summary is what a text of one or more statements does.
type Summary struct {
	Statements int
	// Last is the verb of the last statement.
	Last Verb
	// Boundary is the last of Begin, Commit and Rollback, or Other.
	Boundary Verb
	// Commits, Changes and Copies are set if any statement commits, plainly changes something, or is a COPY.
	Commits, Changes, Copies bool
	// Calls is set if it calls a function that may write, Prepares if it prepares a statement that may, and Executes if it runs one.
	Calls, Prepares, Executes bool
	// Notifies is set if it sends a notification, which gets a transaction its id only as it commits.
	Notifies bool
	// Parameters are those, counted from 1, that name a session's setting.
	Parameters []int
	// Computed is set if it gives a session a setting whose name is none of those and no literal.
	Computed bool
	// Hidden names something that it leaves in the session, and that no query shows.
	Hidden string
	// ReadWrite is set if it asks for transactions that can write.
	ReadWrite bool
}

// Scanner reads texts. Its functions may be nil, and must not keep their argument.
type Scanner struct {
	// Backslashes is set while standard_conforming_strings is off.
	Backslashes bool
	// Body is set for the text of a function, whose parameters no client binds.
	Body bool
	// Setting is told of each custom setting that is set or read, and Call of each name before a parenthesis.
	Setting, Call func(name []byte)

	depth int
}

// maxDepth bounds strings of code within strings of code.
const maxDepth = 4

// Scan reads one text.
func (s Scanner) Scan(sql []byte) (summary Summary) {
	s.scan(sql, &summary)
	return summary
}

func (s Scanner) scan(sql []byte, summary *Summary) {
	l := lexer{sql, s.Backslashes}
	var first, before, earlier token
	for t := l.next(); t.kind != end; earlier, before, t = before, t, l.next() {
		if t.isSymbol(';') {
			first = token{}
			continue
		}
		starts := first.kind == end
		if starts {
			if first = t; s.depth == 0 {
				summary.note(verbOf(t, l))
			}
		}
		starts = starts || s.Body && (before.is("begin") || before.is("then") || before.is("else") || before.is("loop"))
		switch {
		case t.isSymbol('(') && before.isName():
			s.call(before, l, summary)
		case t.kind == literal && s.depth < maxDepth && s.isCode(first, earlier, before, t):
			s.scanCode(t.text, first.is("create") && !s.Body, summary)
		case t.is("write") && before.is("read"):
			summary.ReadWrite = true
		case t.is("update") && !before.is("for") && !before.is("key"), t.is("into"), t.is("delete"),
			t.is("from") && first.is("copy") && !l.peek().is("stdin"):
			summary.Changes = summary.Changes || s.depth == 0
		case !starts:
		case t.is("set") || t.is("reset") || t.is("show"):
			s.set(t, l, summary)
		case t.is("load"):
			summary.Hidden = "a library that it loaded"
		case t.is("notify"):
			summary.Notifies = true
		case t.is("execute"):
			summary.Executes = true
		}
		summary.Prepares = summary.Prepares || first.is("prepare") && (summary.Changes || summary.Calls)
	}
}

// isCode is true of a string after DO or AS. In a body, it is of one that begins an argument or an assigned value and names a
// setting's statement, or follows EXECUTE. One that follows || is the middle of a statement, such as UPDATE's SET.
func (s Scanner) isCode(first, earlier, before, text token) bool {
	if first.is("do") || first.is("create") && before.is("as") {
		return true
	}
	if !s.Body {
		return false
	}
	begins := before.isSymbol('(') || before.isSymbol('=') && (earlier.isName() || earlier.isSymbol(':'))
	words := lexer{rest: text.text}
	return before.is("execute") || bytes.Contains(text.text, []byte("set_config")) || begins && words.next().is("set") && len(words.rest) > 0
}

// scanCode reads a string that runs now, or that is only being stored as a function.
func (s Scanner) scanCode(code []byte, stored bool, summary *Summary) {
	s.depth++
	if s.Body = true; stored {
		summary = new(Summary)
	}
	s.scan(code, summary)
}

func (s *Summary) note(verb Verb) {
	s.Statements++
	s.Last = verb
	switch verb {
	case Begin, Rollback:
		s.Boundary = verb
	case Commit, OtherCommit:
		s.Boundary, s.Commits = Commit, true
	case Write, Define:
		s.Changes = true
	case Copy:
		s.Copies = true
	}
}

var definers = []string{"create", "alter", "drop", "truncate", "grant", "revoke", "call", "do", "refresh", "comment", "reassign", "import"}

func verbOf(first token, rest lexer) Verb {
	switch {
	case first.is("select"), first.is("with"), first.is("execute"), first.is("values"), first.is("table"), first.isSymbol('('):
		return Query
	case first.is("insert"), first.is("update"), first.is("delete"), first.is("merge"):
		return Write
	case first.is("begin"), first.is("start"):
		return Begin
	case first.is("commit"), first.is("end"):
		for t := rest.next(); t.kind != end && !t.isSymbol(';'); t = rest.next() {
			if !t.is("work") && !t.is("transaction") {
				return OtherCommit
			}
		}
		return Commit
	case first.is("rollback"), first.is("abort"):
		if next := rest.next(); next.is("to") || rest.next().is("to") {
			return Other
		}
		return Rollback
	case first.is("prepare") && rest.peek().is("transaction"):
		return OtherCommit
	case first.is("copy"):
		return Copy
	}
	for _, verb := range definers {
		if first.is(verb) {
			return Define
		}
	}
	return Other
}
