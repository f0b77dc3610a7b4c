package shape

import (
	"fmt"
	"strings"
)

// These bound the work and the words spent on alternatives.
const maxChoices, longestNearMiss = 32, 80

// Choices words a list of alternatives as "a, b or c".
func Choices[T ~string](options []T) string {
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

// Suggestion asks "did you mean" if text is a near miss of an option.
func Suggestion[T ~string](text string, options []T) string {
	if meant, ok := Nearest(text, options); ok {
		return fmt.Sprintf(" (did you mean %q?)", meant)
	}
	return ""
}

// Nearest returns the option that text is a near miss of.
func Nearest[T ~string](text string, options []T) (best T, found bool) {
	if len(text) > longestNearMiss {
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
