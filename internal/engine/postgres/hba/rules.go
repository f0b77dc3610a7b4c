// Package hba finds the line of pg_hba.conf that a TCP connection meets, as PostgreSQL would.
package hba

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
)

// Method is a line's authentication method.
type Method string

// The methods that callers tell apart.
const (
	Trust    Method = "trust"
	Reject   Method = "reject"
	SCRAM    Method = "scram-sha-256"
	MD5      Method = "md5"
	Password Method = "password"
	LDAP     Method = "ldap"
	RADIUS   Method = "radius"
	PAM      Method = "pam"
	// NoEntry is the verdict if no line matches.
	NoEntry Method = ""
	// Unclear is the verdict at a line that may match, but that this package does not understand.
	Unclear Method = "unclear"
)

var methods = []Method{Trust, Reject, SCRAM, MD5, Password, LDAP, RADIUS, PAM, "cert", "ident", "peer", "gss", "sspi", "oauth", "bsd"}

// Verdict is what the first matching line asks of a connection.
type Verdict struct {
	Method Method
	// Options are each name=value, without quotes.
	Options []string
	// Line counts from one.
	Line int
}

// Rules are the lines of a file that names no other file.
type Rules struct {
	lines []line
	// regexps is set from PostgreSQL 16. Before, a name that begins with a slash is only a name.
	regexps bool
}

// line has no databases, users or hosts if that part, and so all that follows it, is not understood.
type line struct {
	kind             string
	databases, users []token
	hosts            hosts
	verdict          Verdict
}

// token is a word without its quotes. One that began with a quote is never a keyword.
type token struct {
	text   string
	quoted bool
}

func (t token) is(keyword string) bool { return !t.quoted && t.text == keyword }

func readToken(raw string) token {
	var text []byte
	inside, closed := false, false
	for _, c := range []byte(raw) {
		// Two quotes within quotes stand for one.
		if c != '"' || closed {
			text = append(text, c)
		}
		closed = c == '"' && inside
		inside = inside != (c == '"')
	}
	return token{string(text), raw[0] == '"'}
}

// Parse reads the rules of a server of a major version.
func Parse(text string, version int) Rules {
	rules := Rules{regexps: version >= 16}
	joined := ""
	for at, part := range strings.Split(text+"\n", "\n") {
		part, continued := strings.CutSuffix(strings.TrimRight(part, "\r"), `\`)
		if joined += part; continued {
			continue
		}
		if fields := pgconf.SplitRule(joined); len(fields) > 0 {
			rules.lines = append(rules.lines, parseLine(fields, at+1))
		}
		joined = ""
	}
	return rules
}

func parseLine(raw [][]string, number int) line {
	l := line{verdict: Verdict{Method: Unclear, Line: number}}
	fields := make([][]token, len(raw))
	for at, field := range raw {
		for _, word := range field {
			if len(word) > 1 && word[0] == '@' {
				return l
			}
			fields[at] = append(fields[at], readToken(word))
		}
	}
	if len(fields) < 4 || len(fields[0]) != 1 {
		return l
	}
	l.kind, l.databases, l.users = fields[0][0].text, fields[1], fields[2]
	from, rest := parseHosts(fields[3:])
	// Without a method in its place, the address may have been misread too.
	if len(rest) == 0 || len(rest[0]) != 1 || !slices.Contains(methods, Method(rest[0][0].text)) {
		return l
	}
	l.hosts, l.verdict.Method = from, Method(rest[0][0].text)
	for _, option := range slices.Concat(rest[1:]...) {
		l.verdict.Options = append(l.verdict.Options, option.text)
	}
	return l
}

// Cache keeps the rules of a file until that changes.
type Cache struct {
	mu      sync.Mutex
	stamp   fs.FileInfo
	version int
	rules   Rules
}

// Load returns the rules that a file has now.
func (c *Cache) Load(file string, version int) (Rules, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The stamp is taken first, so that a change in between causes another reading.
	now, err := os.Stat(file)
	if err != nil {
		return Rules{}, err
	}
	if old := c.stamp; old == nil || !os.SameFile(old, now) || !old.ModTime().Equal(now.ModTime()) || old.Size() != now.Size() ||
		c.version != version {
		text, err := os.ReadFile(file)
		if err != nil {
			return Rules{}, err
		}
		c.stamp, c.version, c.rules = now, version, Parse(string(text), version)
	}
	return c.rules, nil
}
