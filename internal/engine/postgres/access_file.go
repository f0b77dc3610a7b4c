package postgres

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

// rule is one line of pg_hba.conf or pg_ident.conf that names no other file.
type rule struct {
	text string
	// place is where a person wrote it.
	place string
}

type rules []rule

func (r rules) String() string {
	var text strings.Builder
	for _, line := range r {
		text.WriteString(line.text + "\n")
	}
	return text.String()
}

const tokenPattern = `(?:"[^"]*"?|[^ \t\r,"#])+`

var (
	token = regexp.MustCompile(tokenPattern)
	// fieldOrComment matches a list of tokens, which goes on after each comma.
	fieldOrComment = regexp.MustCompile(tokenPattern + `(?:,[ \t\r,]*` + tokenPattern + `)*|#.*`)
)

// splitRule returns a line's fields, each as its tokens with their quotes.
func splitRule(line string) (fields [][]string) {
	for _, field := range fieldOrComment.FindAllString(line, -1) {
		if field[0] != '#' {
			fields = append(fields, token.FindAllString(field, -1))
		}
	}
	return fields
}

func unquoted(token string) string { return strings.ReplaceAll(token, `"`, "") }

// ruleReader puts the files that an access file names in their place. What it
// returns means the same on another host, and whatever becomes of those files.
type ruleReader struct {
	// includes is set from PostgreSQL 16, which has the directives.
	includes bool
	depth    int
}

func (i Instance) ruleReader() ruleReader { return ruleReader{includes: i.Version() >= 16} }

func (r ruleReader) file(file string) (all rules, err error) {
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
		more, err := r.line(file, rule{line, place})
		if err != nil {
			return nil, err
		}
		all = append(all, more...)
	}
	return all, nil
}

// line expands one line of a file.
func (r ruleReader) line(file string, line rule) (expanded rules, err error) {
	fields := splitRule(line.text)
	if r.includes && len(fields) == 2 && IsInclude(unquoted(fields[0][0])) {
		expanded, err = r.include(file, unquoted(fields[0][0]), unquoted(fields[1][0]))
	} else {
		line.text, err = r.withNames(file, line.text, fields)
		expanded = rules{line}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", line.place, err)
	}
	return expanded, nil
}

func (r ruleReader) include(file, directive, target string) (all rules, err error) {
	files, err := Included(file, directive, target)
	for _, included := range files {
		if err == nil {
			var more rules
			more, err = r.file(included)
			all = append(all, more...)
		}
	}
	return all, err
}

// withNames replaces each @file of a line by the names in that file.
func (r ruleReader) withNames(file, line string, fields [][]string) (string, error) {
	var lists []string
	replaced := false
	for _, field := range fields {
		var names []string
		for _, name := range field {
			if len(name) < 2 || name[0] != '@' {
				names = append(names, name)
				continue
			}
			listed, err := r.file(Beside(file, unquoted(name[1:])))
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

func (r rules) tokens() (all []string) {
	for _, line := range r {
		for _, field := range splitRule(line.text) {
			for _, name := range field {
				// The end of its line has closed an open quote.
				all = append(all, name+strings.Repeat(`"`, strings.Count(name, `"`)%2))
			}
		}
	}
	return all
}

// topologyRules are the lines of the topology's hba.
func (i Instance) topologyRules(lines []string) (all rules, err error) {
	for at, line := range lines {
		more, err := ruleReader{}.line(i.path(hbaFile), rule{line, fmt.Sprintf("line %d of hba in the topology", at+1)})
		if err != nil {
			return nil, err
		}
		all = append(all, more...)
	}
	return all, nil
}
