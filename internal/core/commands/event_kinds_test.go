package commands

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
)

// recordedKinds finds the literals that are passed to record and recordOf, or assigned to a variable "kind" beside a message.
func recordedKinds(t *testing.T) (kinds []string) {
	add := func(kind ast.Expr) {
		if literal, ok := kind.(*ast.BasicLit); ok {
			kinds = append(kinds, strings.Trim(literal.Value, `"`))
		}
	}
	files, _ := filepath.Glob("*.go")
	for _, name := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.CallExpr:
				if method, ok := node.Fun.(*ast.SelectorExpr); ok && (method.Sel.Name == "record" || method.Sel.Name == "recordOf") {
					add(node.Args[len(node.Args)-3])
				}
			case *ast.AssignStmt:
				if variable, ok := node.Lhs[0].(*ast.Ident); ok && variable.Name == "kind" {
					add(node.Rhs[0])
				}
			}
		}
	}
	// A job's end has the job's own kind, and only these are ever in the state.
	return slices.Compact(slices.Sorted(slices.Values(append(kinds, string(model.JobBackup), string(model.JobTest)))))
}

func TestTheManualHasEveryKindOfEvent(t *testing.T) {
	page, err := os.ReadFile("../../../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| Kind |")
	table, _, _ = strings.Cut(table, "\n\n")
	var documented []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\|").FindAllStringSubmatch(table, -1) {
		documented = append(documented, row[1])
	}
	if slices.Sort(documented); !slices.Equal(documented, recordedKinds(t)) {
		t.Errorf("docs/api.md has\n%v, and the code has\n%v", documented, recordedKinds(t))
	}
	if !strings.Contains(string(page), "latest "+strconv.Itoa(keptEvents)+" events") {
		t.Errorf("docs/api.md does not say that %d events are kept", keptEvents)
	}
}
