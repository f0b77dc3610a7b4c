package yamltree

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Problem is one thing that is wrong with a file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func (p Problem) String() string { return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message) }

// These bound an error, since an alias can repeat one mistake thousands of times.
const MaxProblems, MaxProblemBytes = 100, 2000

// Errors is the problems of a file in order of line, and past the first 100 only their number.
type Errors []Problem

func (e Errors) Error() string {
	lines := make([]string, len(e))
	for i, problem := range e {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// Report collects the problems of one file.
type Report struct {
	File     string
	Problems Errors
}

// Add notes a problem on a line.
func (r *Report) Add(line int, format string, args ...any) {
	r.Problems = append(r.Problems, Problem{r.File, max(line, 1), fmt.Sprintf(format, args...)})
}

// Err returns the problems as [Errors], or nil.
func (r *Report) Err() error {
	if len(r.Problems) == 0 {
		return nil
	}
	slices.SortStableFunc(r.Problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	problems := slices.Compact(r.Problems)
	if more := len(problems) - MaxProblems; more > 1 {
		problems = append(problems[:MaxProblems],
			Problem{r.File, problems[MaxProblems].Line, fmt.Sprintf("and %d more problems from here on", more)})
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
		if out.Len()+len(text) > MaxProblemBytes {
			return out.String() + "..."
		}
		out.WriteString(text)
	}
	return out.String()
}

// Quote makes text from the file short and safe to print.
func Quote(text string) string {
	const longest = 80
	if len(text) > longest {
		return strconv.Quote(strings.ToValidUTF8(text[:longest], "")) + "..."
	}
	return strconv.Quote(text)
}
