package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/testkit/manual"
)

func TestManualsCommandsAndFlagsExist(t *testing.T) {
	root := wholeTree()
	use := regexp.MustCompile("(?m)`drctl ([a-z][^`|]*)|^(?:sudo .*|\\$ | +)drctl ([a-z][^#|\n]*)|^drctl ([a-z][^#|,\n]*)$")
	for path, text := range manual.Pages(t) {
		for _, found := range use.FindAllStringSubmatch(text, -1) {
			if _, err := findCommand(root, strings.Join(found[1:], "")); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}
