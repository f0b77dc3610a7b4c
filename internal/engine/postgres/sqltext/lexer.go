// Package sqltext reads from SQL text the little that a proxy must know: where statements and transactions end, and which settings
// and functions they name. It does not parse, and it takes any bytes.
package sqltext

import "bytes"

type kind uint8

const (
	end kind = iota
	word
	// quoted is an identifier, and literal a string. Their text is what stands between the quotes.
	quoted
	literal
	// parameter is one such as $1, whose text is its digits.
	parameter
	// symbol is any other byte.
	symbol
)

type token struct {
	kind kind
	text []byte
}

// is reports whether the token is a keyword, which is given in lower case.
func (t token) is(keyword string) bool {
	if t.kind != word || len(t.text) != len(keyword) {
		return false
	}
	for i, c := range t.text {
		if lower(c) != keyword[i] {
			return false
		}
	}
	return true
}

func (t token) isSymbol(c byte) bool { return t.kind == symbol && t.text[0] == c }
func (t token) isName() bool         { return t.kind == word || t.kind == quoted }

// lower folds only ASCII, as PostgreSQL does in a multibyte encoding.
func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= lower(c) && lower(c) <= 'z' || c == '_' || c >= 0x80 }

// lexer is a value, so that a copy of it looks ahead.
type lexer struct {
	rest []byte
	// backslashes is set while standard_conforming_strings is off.
	backslashes bool
}

func (l *lexer) next() token {
	l.skipBlanks()
	if len(l.rest) == 0 {
		return token{}
	}
	switch c := l.rest[0]; {
	case c == '\'':
		return token{literal, l.enclosed(l.backslashes)}
	case c == '"':
		return token{quoted, l.enclosed(false)}
	case lower(c) == 'e' && len(l.rest) > 1 && l.rest[1] == '\'':
		l.rest = l.rest[1:]
		return token{literal, l.enclosed(true)}
	case isLetter(c) || isDigit(c):
		n := 1
		for n < len(l.rest) && (isLetter(l.rest[n]) || isDigit(l.rest[n]) || l.rest[n] == '$') {
			n++
		}
		return token{word, l.take(n)}
	case c == '$':
		return l.dollar()
	}
	return token{symbol, l.take(1)}
}

func (l lexer) peek() token { return l.next() }

func (l *lexer) take(n int) (taken []byte) {
	taken, l.rest = l.rest[:n], l.rest[n:]
	return taken
}

func (l *lexer) skipBlanks() {
	for len(l.rest) > 0 {
		switch c := l.rest[0]; {
		case c <= ' ':
			l.rest = l.rest[1:]
		case c == '-' && bytes.HasPrefix(l.rest, []byte("--")):
			if n := bytes.IndexAny(l.rest, "\r\n"); n >= 0 {
				l.rest = l.rest[n:]
			} else {
				l.rest = nil
			}
		case c == '/' && bytes.HasPrefix(l.rest, []byte("/*")):
			l.skipComment()
		default:
			return
		}
	}
}

func (l *lexer) skipComment() {
	l.take(2)
	for depth := 1; depth > 0 && len(l.rest) > 0; l.take(1) {
		if bytes.HasPrefix(l.rest, []byte("/*")) {
			depth++
			l.take(1)
		} else if bytes.HasPrefix(l.rest, []byte("*/")) {
			depth--
			l.take(1)
		}
	}
}

// enclosed takes what the next byte quotes. A doubled quote stays doubled.
func (l *lexer) enclosed(backslashes bool) []byte {
	quote := l.take(1)[0]
	for n := 0; n < len(l.rest); n++ {
		switch c := l.rest[n]; {
		case c == '\\' && backslashes, c == quote && n+1 < len(l.rest) && l.rest[n+1] == quote:
			n++
		case c == quote:
			return l.take(n + 1)[:n]
		}
	}
	return l.take(len(l.rest))
}

func (l *lexer) dollar() token {
	n := 1
	if len(l.rest) > 1 && isDigit(l.rest[1]) {
		for n < len(l.rest) && isDigit(l.rest[n]) {
			n++
		}
		return token{parameter, l.take(n)[1:]}
	}
	for n < len(l.rest) && (isLetter(l.rest[n]) || isDigit(l.rest[n])) {
		n++
	}
	if n == len(l.rest) || l.rest[n] != '$' {
		return token{symbol, l.take(1)}
	}
	tag := l.take(n + 1)
	var body []byte
	body, l.rest, _ = bytes.Cut(l.rest, tag)
	return token{literal, body}
}

// Preparation returns the last statement in a text that prepares a name, or nil.
func Preparation(sql []byte, name string, backslashes bool) (found []byte) {
	for l := (lexer{sql, backslashes}); len(l.rest) > 0; {
		from, ahead := l.rest, l
		verb, named := ahead.next(), ahead.next()
		for t := l.next(); t.kind != end && !t.isSymbol(';'); {
			t = l.next()
		}
		if verb.is("prepare") && (named.is(name) || named.kind == quoted && string(named.text) == name) {
			found = from[:len(from)-len(l.rest)]
		}
	}
	return found
}
