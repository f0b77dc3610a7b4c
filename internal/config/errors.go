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

// maxChoices bounds the work and the words spent on alternatives.
const maxChoices = 32

// choices words a list of alternatives as "a, b or c".
func choices[T ~string](options []T) string {
	var words []string
	for _, option := range options[:min(len(options), maxChoices)] {
		words = append(words, string(option))
	}
	if len(options) > maxChoices {
		words = append(words, "another")
	}
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}

// suggestion asks "did you mean" if text is a near miss of an option.
func suggestion[T ~string](text string, options []T) string {
	if meant, ok := nearest(text, options); ok {
		return fmt.Sprintf(" (did you mean %q?)", meant)
	}
	return ""
}

func nearest[T ~string](text string, options []T) (best T, found bool) {
	if len(text) > 2*maxName {
		return best, false
	}
	within := min(2, max(1, len(text)/3))
	for _, option := range options[:min(len(options), maxChoices)] {
		if d := editDistance(strings.ToLower(text), string(option)); d <= within {
			best, found, within = option, true, d-1
		}
	}
	return best, found
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, previous, row = previous, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(previous[j], row[j-1], previous[j-1]) + 1
			if a[i-1] == b[j-1] {
				row[j] = previous[j-1]
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
