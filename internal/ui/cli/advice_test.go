package cli

import (
	"cmp"
	"fmt"
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/failoverd/failoverd/internal/ui/cli/console"
	"github.com/failoverd/failoverd/internal/ui/cli/labcli"
)

func wholeTree() *cobra.Command {
	root := rootCommand(new(console.Console))
	root.AddCommand(labcli.Command())
	root.InitDefaultCompletionCmd()
	return root
}

var namedFlag = regexp.MustCompile(`[ \[]--([a-z-]+)`)

// findCommand checks the subcommand and the flags of what follows "drctl".
func findCommand(root *cobra.Command, line string) (*cobra.Command, error) {
	cmd, rest, err := root.Find(strings.Fields(line))
	if err != nil || (cmd.HasSubCommands() && len(rest) > 0 && rest[0] == strings.ToLower(rest[0])) {
		return nil, fmt.Errorf("there is no drctl %s", line)
	}
	for _, name := range namedFlag.FindAllStringSubmatch(line, -1) {
		if name[1] != "help" && cmd.Flag(name[1]) == nil {
			return nil, fmt.Errorf("%s has no --%s", cmd.CommandPath(), name[1])
		}
	}
	return cmd, nil
}

// literals returns the strings of a Go file. Those of a sum are joined, and a value that is added is written as %s.
func literals(source []byte) (texts []string) {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, 0)
	for beforeLast, last := token.ILLEGAL, token.ILLEGAL; last != token.EOF; {
		_, kind, literal := s.Scan()
		text, _ := strconv.Unquote(literal) // Only a string's is used, and that has compiled.
		switch added := beforeLast == token.STRING && last == token.ADD; {
		case added && kind == token.STRING:
			texts[len(texts)-1] += text
		case added:
			texts[len(texts)-1] += "%s"
		case kind == token.STRING:
			texts = append(texts, text)
		}
		beforeLast, last = last, kind
	}
	return texts
}

// productTexts returns all that the programs, the dashboard and the alert rules can say, by file.
func productTexts(t *testing.T) map[string][]string {
	texts := map[string][]string{}
	for _, dir := range []string{"backup", "cmd", "deploy/prometheus", "internal"} {
		err := filepath.WalkDir("../../../"+dir, func(path string, entry fs.DirEntry, err error) error {
			kind := filepath.Ext(path)
			if err != nil || entry.Name() == "sim" || entry.Name() == "testdata" {
				return cmp.Or(err, fs.SkipDir)
			} else if strings.HasSuffix(path, "_test.go") || !slices.Contains([]string{".go", ".html", ".yaml", ".yml"}, kind) {
				return nil
			}
			source, err := os.ReadFile(path)
			if texts[path] = []string{string(source)}; kind == ".go" {
				texts[path] = literals(source)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return texts
}

// parseCommand checks a line as drctl would before it does anything.
func parseCommand(line string) error {
	cmd, rest, err := wholeTree().Find(strings.Fields(line))
	if err != nil {
		return err
	}
	return cmp.Or(cmd.ParseFlags(rest), cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func TestCommandsThatTheProductNamesExistAndThoseThatItOffersAreWhole(t *testing.T) {
	// A command is offered if it is all of a string, or follows a colon.
	mention := regexp.MustCompile(`(\A|: |")?\bdrctl ([a-z][\w-]*(?: [\w./-]*\w)*)`)
	number, name := regexp.MustCompile(`%(\[\d\])?d`), regexp.MustCompile(`\B%(\[\d\])?[sv]|\bSERVICE\b|\{\{ \$labels\.\w+ \}\}`)
	// After these, drctl is only a word in a sentence.
	prose := regexp.MustCompile(`^(cannot|needs|or|sets|this|ui does)\b`)
	root, offered := wholeTree(), 0
	for path, texts := range productTexts(t) {
		for _, text := range texts {
			text = name.ReplaceAllString(number.ReplaceAllString(text, "7"), "orders")
			for _, at := range mention.FindAllStringSubmatchIndex(text, -1) {
				line := text[at[4]:at[5]]
				if prose.MatchString(line) {
					continue
				}
				_, err := findCommand(root, line)
				if err == nil && at[2] >= 0 {
					offered, err = offered+1, parseCommand(line)
				}
				if err != nil {
					t.Errorf("%s: drctl %s: %v", path, line, err)
				}
			}
		}
	}
	if offered < 100 {
		t.Errorf("only %d commands were found", offered)
	}
}
