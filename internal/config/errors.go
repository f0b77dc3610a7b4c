package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Problem is one thing that is wrong with a topology file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func (p Problem) String() string { return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message) }

// These bound an error, since an alias can repeat one mistake thousands of times.
const maxProblems, maxProblemBytes = 100, 2000

// Errors is the problems of a file in order of line, and past the first 100 only their number.
type Errors []Problem

func (e Errors) Error() string {
	lines := make([]string, len(e))
	for i, problem := range e {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// report collects the problems of one file.
type report struct {
	file     string
	problems Errors
}

func (r *report) add(line int, format string, args ...any) {
	r.problems = append(r.problems, Problem{r.file, max(line, 1), fmt.Sprintf(format, args...)})
}

func (r *report) err() error {
	if len(r.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(r.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	problems := slices.Compact(r.problems)
	if more := len(problems) - maxProblems; more > 1 {
		problems = append(problems[:maxProblems], Problem{r.file, problems[maxProblems].Line, fmt.Sprintf("and %d more problems from here on", more)})
	}
	for i := range problems {
		problems[i].Message = printable(problems[i].Message)
	}
	return problems
}

// printable cuts a message short and escapes its control characters, wherever they came from.
func printable(message string) string {
	var out strings.Builder
	for _, c := range message {
		text := string(c)
		if unicode.IsControl(c) {
			text = strings.Trim(strconv.QuoteRune(c), "'")
		}
		if out.Len()+len(text) > maxProblemBytes {
			return out.String() + "..."
		}
		out.WriteString(text)
	}
	return out.String()
}

// quote makes text from the file short and safe to print.
func quote(text string) string {
	const longest = 80
	if len(text) > longest {
		return strconv.Quote(strings.ToValidUTF8(text[:longest], "")) + "..."
	}
	return strconv.Quote(text)
}
