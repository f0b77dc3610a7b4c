package manual

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
	// A link with a colon in it leads out of the repository.
	relativeLink = regexp.MustCompile(`\]\(([^):]+)\)`)
	mention      = regexp.MustCompile(`\bdocs/[\w/-]+\.md(?:#[\w-]+)?`)
)

// anchors lists a page's headings as GitHub names them, which numbers the repeats.
func anchors(page string) []string {
	var names []string
	seen := map[string]int{}
	for _, title := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprintf("%s-%d", name, seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}

// links lists where a page's relative links lead, from the repository's root.
func links(name, page string) []string {
	var targets []string
	for _, link := range relativeLink.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		if strings.HasPrefix(link[1], "#") {
			targets = append(targets, name+link[1])
		} else {
			targets = append(targets, path.Join(path.Dir(name), link[1]))
		}
	}
	return targets
}

// checkTargets fails for each target that names no file, or no heading of its page.
func checkTargets(t *testing.T, pages map[string]string, from string, targets []string) {
	t.Helper()
	root := repository(t)
	for _, target := range targets {
		file, anchor, _ := strings.Cut(target, "#")
		if _, err := fs.Stat(root, file); err != nil {
			t.Errorf("%s: %v", from, err)
		} else if anchor != "" && !slices.Contains(anchors(pages[file]), anchor) {
			t.Errorf("%s: %s has no heading for #%s", from, file, anchor)
		}
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages := Pages(t)
	for name, page := range pages {
		checkTargets(t, pages, name, links(name, page))
	}
}

func TestEveryPageThatTheSourceNamesExists(t *testing.T) {
	pages := Pages(t)
	sources := read(t, func(name string) bool {
		return path.Ext(name) == ".go" || strings.HasPrefix(name, "deploy/") || strings.HasPrefix(name, "examples/")
	})
	for name, source := range sources {
		checkTargets(t, pages, name, mention.FindAllString(source, -1))
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	const index = "docs/README.md"
	pages, listed := Pages(t), map[string]bool{index: true}
	for _, target := range links(index, pages[index]) {
		file, _, _ := strings.Cut(target, "#")
		listed[file] = true
	}
	for name := range pages {
		if strings.HasPrefix(name, "docs/") && !listed[name] {
			t.Errorf("%s does not list %s", index, name)
		}
	}
}
