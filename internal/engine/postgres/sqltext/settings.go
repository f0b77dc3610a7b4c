package sqltext

import (
	"bytes"
	"strconv"
	"strings"
)

// call looks at a function's call. The lexer stands after its parenthesis.
func (s Scanner) call(name token, arguments lexer, summary *Summary) {
	if s.Call != nil {
		s.Call(name.text)
	}
	summary.Calls = summary.Calls || !isHarmless(name.text)
	switch name.kind = word; {
	case name.is("set_config"):
		s.setConfig(arguments, summary)
	case name.is("current_setting"):
		if first := arguments.next(); first.kind == literal {
			s.setting(first.text)
		}
	case name.is("pg_notify"):
		summary.Notifies = true
	case name.is("setseed"):
		summary.Hidden = "a seed for random numbers"
	case name.is("dblink_connect"), name.is("dblink_connect_u"):
		summary.Hidden = "a dblink connection"
	}
}

// harmless are the keywords that stand before a parenthesis, and the most common functions that write nothing.
var harmless = func() map[string]bool {
	names := map[string]bool{}
	for name := range strings.FieldsSeq(`all and any array as by cast else exists filter from in join lateral not on or over row select
		then union using values when where avg coalesce count current_setting lower max min now pg_backend_pid pg_is_in_recovery pg_sleep
		set_config sum upper version`) {
		names[name] = true
	}
	return names
}()

func isHarmless(name []byte) bool {
	var folded [20]byte
	if len(name) > len(folded) {
		return false
	}
	for i, c := range name {
		folded[i] = lower(c)
	}
	return harmless[string(folded[:len(name)])]
}

func (s Scanner) setConfig(arguments lexer, summary *Summary) {
	name, after := arguments.next(), arguments.next()
	if after.isSymbol(':') && arguments.next().isSymbol(':') && arguments.next().isName() {
		after = arguments.next()
	}
	alone := after.isSymbol(',')
	switch number, _ := strconv.Atoi(string(name.text)); {
	case alone && name.kind == literal && !bytes.ContainsAny(name.text, `%\`):
		s.setting(name.text)
		summary.ReadWrite = summary.ReadWrite || asksToWrite(name.text, arguments.next())
	case endsLocal(after, arguments):
	case alone && name.kind == parameter && !s.Body && number > 0:
		summary.Parameters = append(summary.Parameters, number)
	default:
		summary.Computed = true
	}
}

// endsLocal reports whether a call's last argument is true, so that the setting ends with its transaction.
func endsLocal(t token, rest lexer) bool {
	var before, earlier token
	// The look ahead is bounded, or nested calls would take quadratic time.
	for depth, left := 1, 100; t.kind != end && left > 0; earlier, before, t = before, t, rest.next() {
		if left--; t.isSymbol('(') {
			depth++
		} else if t.isSymbol(')') {
			if depth--; depth == 0 {
				return earlier.isSymbol(',') && before.is("true")
			}
		}
	}
	return false
}

// set looks at SET, RESET or SHOW. The lexer stands after that word.
func (s Scanner) set(verb token, rest lexer, summary *Summary) {
	t := rest.next()
	local := t.is("local")
	if (local || t.is("session")) && !rest.peek().isSymbol('.') {
		t = rest.next()
	}
	var name []byte
	for ; t.isName(); t = rest.next() {
		if name = append(name, t.text...); !rest.peek().isSymbol('.') {
			break
		}
		name = append(name, rest.next().text...)
	}
	// In a string of code, the name or its end may be left to be filled in.
	if !t.isName() || rest.peek().isSymbol('%') || s.depth > 0 && rest.peek().kind == end && verb.is("set") {
		summary.Computed = summary.Computed || s.Body && !local && verb.is("set")
		return
	}
	s.setting(name)
	rest.next()
	switch {
	case verb.is("set") && (token{word, name}).is("seed"):
		summary.Hidden = "a seed for random numbers"
	case verb.is("set") && asksToWrite(name, rest.next()), verb.is("reset") && (token{word, name}).is("transaction_read_only"):
		summary.ReadWrite = true
	}
}

func asksToWrite(name []byte, value token) bool {
	setting := token{word, name}
	value.kind = word
	on := value.is("on") || value.is("true") || value.is("1") || value.is("yes")
	return setting.is("transaction_read_only") && !on || setting.is("default_transaction_read_only") && !on && !value.is("default")
}

func (s Scanner) setting(name []byte) {
	if s.Setting != nil && bytes.IndexByte(name, '.') > 0 {
		s.Setting(name)
	}
}
