package state

import (
	"fmt"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
)

// List joins names for a sentence.
func List[Name ~string](names []Name) string {
	if len(names) == 0 {
		return "none"
	}
	words := make([]string, len(names))
	for i, name := range names {
		words[i] = string(name)
	}
	return strings.Join(words, ", ")
}

// Name is a placement in words.
func Name(p model.Placement) string {
	if p.Node == "" {
		return string(p.Region)
	}
	return fmt.Sprintf("%s in %s", p.Node, p.Region)
}
