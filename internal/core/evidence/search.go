package evidence

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
)

// maxSearch bounds the work that one request can ask for.
const maxSearch = 200

var namedRun = regexp.MustCompile(`\brun +#?(\d+)\b`)

// Search picks events by what a person typed.
type Search struct {
	words []string
	runs  []string
}

// NewSearch takes "run 3" as that run, and every other word as a part of the time, kind, service, message or author.
func NewSearch(text string) (Search, error) {
	if len(text) > maxSearch {
		return Search{}, model.Errorf(model.CodeInvalid, "the search has %d bytes, and the limit is %d", len(text), maxSearch)
	}
	text = strings.ToLower(text)
	return Search{strings.Fields(namedRun.ReplaceAllString(text, " ")), runsIn(text)}, nil
}

func runsIn(text string) (ids []string) {
	for _, match := range namedRun.FindAllStringSubmatch(text, -1) {
		ids = append(ids, match[1])
	}
	return ids
}

// Finds reports whether an event has every word, and is of one of the runs if any is named.
func (s Search) Finds(event model.Event) bool {
	if len(s.words)+len(s.runs) == 0 {
		return true
	}
	text := strings.ToLower(fmt.Sprintln(event.Time.UTC().Format(time.DateTime+" UTC"), event.Kind, event.Service, event.Message, event.By))
	if slices.ContainsFunc(s.words, func(word string) bool { return !strings.Contains(text, word) }) {
		return false
	}
	return len(s.runs) == 0 || slices.Contains(s.runs, fmt.Sprint(event.Run))
}
