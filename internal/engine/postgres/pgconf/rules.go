package pgconf

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// Rule is one line of pg_hba.conf or pg_ident.conf that names no other file.
type Rule struct {
	Text string
	// Place is where a person wrote it.
	Place string
}

// Rules are the lines of a file, in order.
type Rules []Rule

func (r Rules) String() string {
	var text strings.Builder
	for _, line := range r {
		text.WriteString(line.Text + "\n")
	}
	return text.String()
}

const tokenPattern = `(?:"[^"]*"?|[^ \t\r,"#])+`

var (
	token = regexp.MustCompile(tokenPattern)
	// fieldOrComment matches a list of tokens, which goes on after each comma.
	fieldOrComment = regexp.MustCompile(tokenPattern + `(?:,[ \t\r,]*` + tokenPattern + `)*|#.*`)
)

// SplitRule returns a line's fields, each as its tokens with their quotes.
func SplitRule(line string) (fields [][]string) {
	for _, field := range fieldOrComment.FindAllString(line, -1) {
		if field[0] != '#' {
			fields = append(fields, token.FindAllString(field, -1))
		}
	}
	return fields
}

func unquoted(token string) string { return strings.ReplaceAll(token, `"`, "") }

// RuleReader puts the files that an access file names in their place. What it
// returns means the same on another host, and whatever becomes of those files.
type RuleReader struct {
	// Includes is set from PostgreSQL 16, which has the directives.
	Includes bool
	depth    int
}

// ReadFile expands a file.
func (r RuleReader) ReadFile(file string) (all Rules, err error) {
	if r.depth++; r.depth > MaxIncludes+1 {
		return nil, fmt.Errorf("%s is included more than %d levels deep", file, MaxIncludes)
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	content := OwnersLines(string(text))
	skipped := strings.Count(string(text), "\n") - strings.Count(content, "\n")
	lines := strings.Split(strings.TrimSuffix(content, "\n"), "\n")
	for at := 0; at < len(lines); at++ {
		place, line := fmt.Sprintf("%s line %d", file, skipped+at+1), ""
		for ; at < len(lines); at++ {
			part, continued := strings.CutSuffix(strings.TrimRight(lines[at], "\r"), `\`)
			if line += part; !continued {
				break
			}
		}
		more, err := r.ReadLine(file, Rule{line, place})
		if err != nil {
			return nil, err
		}
		all = append(all, more...)
	}
	return all, nil
}

// ReadLine expands one line of a file.
func (r RuleReader) ReadLine(file string, line Rule) (expanded Rules, err error) {
	fields := SplitRule(line.Text)
	if r.Includes && len(fields) == 2 && IsInclude(unquoted(fields[0][0])) {
		expanded, err = r.include(file, unquoted(fields[0][0]), unquoted(fields[1][0]))
	} else {
		line.Text, err = r.withNames(file, line.Text, fields)
		expanded = Rules{line}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", line.Place, err)
	}
	return expanded, nil
}

func (r RuleReader) include(file, directive, target string) (all Rules, err error) {
	files, err := Included(file, directive, target)
	for _, included := range files {
		if err == nil {
			var more Rules
			more, err = r.ReadFile(included)
			all = append(all, more...)
		}
	}
	return all, err
}

// withNames replaces each @file of a line by the names in that file.
func (r RuleReader) withNames(file, line string, fields [][]string) (string, error) {
	var lists []string
	replaced := false
	for _, field := range fields {
		var names []string
		for _, name := range field {
			if len(name) < 2 || name[0] != '@' {
				names = append(names, name)
				continue
			}
			listed, err := r.ReadFile(Beside(file, unquoted(name[1:])))
			if err != nil {
				return "", err
			}
			names, replaced = append(names, listed.tokens()...), true
		}
		lists = append(lists, strings.Join(names, ","))
	}
	if replaced {
		line = strings.Join(lists, " ")
	}
	if strings.HasSuffix(line, `\`) {
		line += " " // It must not swallow the next.
	}
	return line, nil
}

func (r Rules) tokens() (all []string) {
	for _, line := range r {
		for _, field := range SplitRule(line.Text) {
			for _, name := range field {
				// The end of its line has closed an open quote.
				all = append(all, name+strings.Repeat(`"`, strings.Count(name, `"`)%2))
			}
		}
	}
	return all
}

// WithoutTLS words the rules of a server that had no TLS so that, now that it has, each client still meets the same one.
func (r Rules) WithoutTLS() Rules {
	r = slices.Clone(r)
	for at, line := range r {
		switch fields := SplitRule(line.Text); {
		case len(fields) == 0:
		case unquoted(fields[0][0]) == "hostssl":
			r[at].Text = "# It never matched: " + line.Text
		case unquoted(fields[0][0]) == "hostnossl":
			r[at].Text = strings.Replace(line.Text, fields[0][0], "host", 1)
		}
	}
	return r
}
