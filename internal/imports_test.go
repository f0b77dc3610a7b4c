// Package internal has only the tests that keep the tree in the shape of the architecture.
package internal

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
)

const module = "github.com/failoverd/failoverd/"

// A layer may reach the layers before it, and its own.
type layer int

const (
	core layer = iota
	platform
	adapters
	parsing
	programs
	commands
	testSupport
)

// layers places each package by the first pattern that fits, so a new one needs no entry unless it starts a new tree.
var layers = []struct {
	pattern *regexp.Regexp
	layer   layer
}{
	{regexp.MustCompile(`^(e2e|internal/testkit)(/|$)|test$`), testSupport},
	{regexp.MustCompile(`^internal/core/|^(detector|fencing|runbooks)$`), core},
	{regexp.MustCompile(`^internal/platform/`), platform},
	{regexp.MustCompile(`^(backup|detector|dnsctl|fencing|runbooks|internal/(api|engine|identity|peer|provider))(/|$)`), adapters},
	{regexp.MustCompile(`^internal/config(/|$)`), parsing},
	{regexp.MustCompile(`^internal/(agent|lab|proxy|server|ui)(/|$)`), programs},
	{regexp.MustCompile(`^cmd/`), commands},
}

func layerOf(pkg string) (layer, bool) {
	for _, row := range layers {
		if row.pattern.MatchString(pkg) {
			return row.layer, true
		}
	}
	return 0, false
}

// edges are handed a topology as text: by a person, in a request to apply it, or from a repository in a rebuild drill.
var edges = regexp.MustCompile(`^(cmd|internal/(config|lab|ui|server/httpapi|agent/jobs))(/|$)`)

// pureImports are all that the core may use from outside the module, each less the names that reach a clock or a file.
// Reading the time zone database is let through: a copy is built in, and a schedule needs it.
var pureImports = map[string]string{
	"bytes": "", "cmp": "", "crypto/sha256": "", "encoding/binary": "", "encoding/hex": "", "encoding/json": "", "errors": "", "iter": "",
	"maps": "", "math": "", "math/bits": "", "net/netip": "", "net/url": "", "path": "", "reflect": "", "regexp": "", "slices": "",
	"strconv": "", "strings": "", "time/tzdata": "", "unicode": "", "unicode/utf8": "",

	"context":                   "WithDeadline WithDeadlineCause WithTimeout WithTimeoutCause",
	"fmt":                       "Print Printf Println Scan Scanf Scanln",
	"time":                      "After AfterFunc Local NewTicker NewTimer Now Since Sleep Tick Until",
	"github.com/robfig/cron/v3": "Cron DefaultLogger New",
}

// source is what a package's files use, for every platform and tag, without its tests.
type source struct {
	imports []string
	// names are those of other packages, such as "time.Now".
	names []string
}

func readSources(t *testing.T, root fs.FS) map[string]*source {
	sources := map[string]*source{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name() == "testdata" || strings.ContainsAny(entry.Name()[:1], "._")):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		text, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		if sources[path.Dir(name)] == nil {
			sources[path.Dir(name)] = new(source)
		}
		sources[path.Dir(name)].add(file)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return sources
}

var majorVersion = regexp.MustCompile(`/v\d+$`)

func (s *source) add(file *ast.File) {
	imported := map[string]string{}
	for _, spec := range file.Imports {
		target, _ := strconv.Unquote(spec.Path.Value) // The parser has read it as a string.
		name := path.Base(majorVersion.ReplaceAllString(target, ""))
		if spec.Name != nil {
			name = spec.Name.Name
		}
		s.imports, imported[name] = append(s.imports, target), target
	}
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if pkg, ok := selector.X.(*ast.Ident); ok && imported[pkg.Name] != "" {
				s.names = append(s.names, imported[pkg.Name]+"."+selector.Sel.Name)
			}
		}
	}
}

// reach returns the shortest chain of imports to each package of the module that one depends on.
func reach(sources map[string]*source, from string) map[string][]string {
	chains := map[string][]string{from: {from}}
	for queue := []string{from}; len(queue) > 0; queue = queue[1:] {
		for _, target := range sources[queue[0]].imports {
			if pkg, ours := strings.CutPrefix(target, module); ours && chains[pkg] == nil && sources[pkg] != nil {
				chains[pkg], queue = append(slices.Clip(chains[queue[0]]), pkg), append(queue, pkg)
			}
		}
	}
	return chains
}

// objection says why the first package of a chain may not reach the last, or nothing.
func objection(chain []string) string {
	first, last := chain[0], chain[len(chain)-1]
	from, _ := layerOf(first)
	to, _ := layerOf(last)
	program := func(pkg string) string { return strings.Split(pkg, "/")[1] }
	switch {
	case to == testSupport:
		return "the product uses test support"
	case to > from:
		return "an import points up"
	case to == programs && from == programs && program(first) != program(last) && (program(first) != "ui" || program(last) != "lab"):
		return "one program uses another"
	case to == parsing && len(chain) == 2 && !edges.MatchString(first):
		return "only the edges read a topology file"
	}
	return ""
}

func (s *source) impurities() (found []string) {
	for _, target := range s.imports {
		if _, pure := pureImports[target]; !pure && !strings.HasPrefix(target, module) {
			found = append(found, target)
		}
	}
	for target, names := range pureImports {
		for name := range strings.FieldsSeq(names) {
			if slices.Contains(s.names, target+"."+name) {
				found = append(found, target+"."+name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

func violations(sources map[string]*source) (found []string) {
	for _, pkg := range slices.Sorted(maps.Keys(sources)) {
		at, placed := layerOf(pkg)
		if !placed {
			found = append(found, "this package has no layer: "+pkg)
			continue
		} else if at == testSupport {
			continue
		}
		chains := reach(sources, pkg)
		for _, target := range slices.Sorted(maps.Keys(chains)) {
			if why := objection(chains[target]); why != "" {
				found = append(found, why+": "+strings.Join(chains[target], " -> "))
			}
		}
		// The core reaches only the core, so what each of its packages uses itself is all that it reaches.
		if impure := sources[pkg].impurities(); at == core && len(impure) > 0 {
			found = append(found, "the core is not pure: "+pkg+" uses "+strings.Join(impure, ", "))
		}
	}
	return found
}

func TestImportsPointOneWayAndTheCoreIsPure(t *testing.T) {
	sources := readSources(t, os.DirFS(".."))
	if len(reach(sources, "cmd/failoverd")["internal/core/state"]) == 0 {
		t.Fatal("the module's imports were not found")
	}
	for _, violation := range violations(sources) {
		t.Error(violation)
	}
}

func TestEachKindOfWrongImportIsFound(t *testing.T) {
	uses := func(pkg string) string { return "import _ " + strconv.Quote(module+pkg) }
	for want, files := range map[string]map[string]string{
		"points up: internal/core/a -> runbooks -> internal/api": {
			"internal/core/a": uses("runbooks"), "runbooks": uses("internal/api"), "internal/api": "",
		},
		"test support: cmd/a -> internal/ui -> internal/testkit/b": {
			"cmd/a": uses("internal/ui"), "internal/ui": uses("internal/testkit/b"), "internal/testkit/b": "",
		},
		"one program uses another": {"internal/agent": uses("internal/server/a"), "internal/server/a": ""},
		"only the edges":           {"internal/server/a": uses("internal/config"), "internal/config": ""},
		"uses crypto/x509":         {"internal/core/a": `import _ "crypto/x509"`},
		"uses time.Now":            {"fencing": `import clock "time"; var now = clock.Now`},
		"no layer: internal/a":     {"internal/a": ""},
	} {
		root := fstest.MapFS{}
		for pkg, text := range files {
			root[pkg+"/a.go"] = &fstest.MapFile{Data: []byte("package a\n" + text)}
		}
		if got := strings.Join(violations(readSources(t, root)), "\n"); !strings.Contains(got, want) {
			t.Errorf("want %q, and got %q", want, got)
		}
	}
}
