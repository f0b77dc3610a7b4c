package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// manual returns each page's text by its path.
func manual(t *testing.T) map[string]string {
	docs, _ := filepath.Glob("../../../docs/*.md")
	pages := map[string]string{}
	for _, path := range append(docs, "../../../README.md", "../../../CONTRIBUTING.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func TestManualsLinksLeadSomewhere(t *testing.T) {
	link, heading, dropped := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	pages := manual(t)
	for path, text := range pages {
		for _, found := range link.FindAllStringSubmatch(text, -1) {
			target, anchor := path, found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(pages[target], -1), func(title []string) bool {
				return strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s: %s has no heading for #%s", path, target, anchor)
			}
		}
	}
}

func TestManualsCommandsAndFlagsExist(t *testing.T) {
	root := wholeTree()
	use := regexp.MustCompile("(?m)`drctl ([a-z][^`|]*)|^(?:sudo .*|\\$ | +)drctl ([a-z][^#|\n]*)|^drctl ([a-z][^#|,\n]*)$")
	for path, text := range manual(t) {
		for _, found := range use.FindAllStringSubmatch(text, -1) {
			if _, err := findCommand(root, strings.Join(found[1:], "")); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}
