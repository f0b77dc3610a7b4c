package apitest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/failoverd/failoverd/"

// source has what reflection cannot see of the module's types, by "package path.Type" and that with ".Field".
type source struct {
	t         testing.TB
	root      string
	read      map[string]bool
	comments  map[string]string
	constants map[string][]string
}

func (s *source) key(t reflect.Type) string {
	if dir, ours := strings.CutPrefix(t.PkgPath(), module); ours && !s.read[dir] {
		s.read[dir] = true
		files, _ := filepath.Glob(filepath.Join(s.root, dir, "*.go")) // The pattern is well formed.
		for _, name := range files {
			if !strings.HasSuffix(name, "_test.go") {
				s.readFile(t.PkgPath()+".", name)
			}
		}
	}
	return t.PkgPath() + "." + t.Name()
}

func (s *source) readFile(prefix, name string) {
	file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
	if err != nil {
		s.t.Fatal(err)
	}
	for _, declaration := range file.Decls {
		group, ok := declaration.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range group.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				s.readType(prefix+spec.Name.Name, group.Doc, spec)
			case *ast.ValueSpec:
				if kind, typed := spec.Type.(*ast.Ident); typed && group.Tok == token.CONST {
					s.readConstant(prefix+kind.Name, spec.Values[0])
				}
			}
		}
	}
}

func (s *source) readType(key string, doc *ast.CommentGroup, spec *ast.TypeSpec) {
	s.comments[key] = plain(doc)
	if structure, ok := spec.Type.(*ast.StructType); ok {
		for _, field := range structure.Fields.List {
			for _, name := range field.Names {
				s.comments[key+"."+name.Name] = plain(field.Doc)
			}
		}
	}
}

func (s *source) readConstant(key string, value ast.Expr) {
	if literal, ok := value.(*ast.BasicLit); ok {
		if text, err := strconv.Unquote(literal.Value); err == nil && text != "" {
			s.constants[key] = append(s.constants[key], text)
		}
	}
}

var forGoReaders = regexp.MustCompile(`[\[\]]| Its JSON( form)? is a stored format\.`)

func plain(doc *ast.CommentGroup) string {
	text := forGoReaders.ReplaceAllString(strings.Join(strings.Fields(doc.Text()), " "), "")
	return strings.ReplaceAll(text, " nil", " null or absent")
}
