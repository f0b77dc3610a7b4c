package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/platform/yamltree"
	"github.com/failoverd/failoverd/internal/testkit/fuzztest"
)

const smallest = "cluster: c\nregions: {a: }\nservers: {s: {region: a, address: 'h:1'}}\n"

// numbered repeats a text, with 0, 1 and so on in place of # and the number after that in place of +.
func numbered(times int, text string) string {
	var all strings.Builder
	for i := range times {
		all.WriteString(strings.ReplaceAll(strings.ReplaceAll(text, "#", fmt.Sprint(i)), "+", fmt.Sprint(i+1)))
	}
	return all.String()
}

func TestFilePastALimitIsRefusedQuickly(t *testing.T) {
	const tooDeep, tooWide = "the file is nested more than 32 levels deep", "a mapping or list has more than 1000 entries"
	checks := numbered(20, "   - {name: c#, kind: http, url: 'http://h/', body: "+strings.Repeat("x", 4000)+"}\n")
	for name, test := range map[string]struct{ text, want string }{
		"size": {strings.Repeat("#", yamltree.MaxFileSize+1), "1: the file is larger than the limit of 1 MiB"},
		"alias bomb": {"x-: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + numbered(30, "x-#: &a+ ["+strings.Repeat("*a#, ", 10)+"]\n"),
			"5: the aliases expand the file to more than 4 MiB"},
		"merge bomb": {"x-: &a0 {k: v}\n" + numbered(30, "x-#: &a+ {<<: ["+strings.Repeat("*a#, ", 10)+"]}\n"),
			"6: the aliases expand the file to more than 4 MiB"},
		"class bomb": {smallest + "classes:\n c:\n  readiness:\n   checks:\n" + checks + "services:\n" +
			numbered(100, " s#: {home: a, class: c}\n"),
			"77: services.s48 names the class c, with which the classes add more than 4 MiB to the file"},
		"tokens": {"[" + strings.Repeat("1,", yamltree.MaxFileSize/3),
			"1: the file has more than 50000 keys, values and marks between them"},
		"brackets":         {strings.Repeat("[", 1000), "1: " + tooDeep},
		"dashes":           {strings.Repeat("- ", 1000), "1: " + tooDeep},
		"anchors":          {strings.Repeat("&a ", 20_000) + "x", "1: " + tooDeep},
		"key":              {strings.Repeat("k", 256) + ": [1]", "1: a key is longer than 255 bytes"},
		"indented entries": {strings.Repeat("k:\n", 5000), "1001: " + tooWide},
		"entries in {}":    {"{" + numbered(1001, "k#: v, ") + "}", "1: " + tooWide},
		"entries in []":    {"[" + strings.Repeat("v, ", 1001) + "]", "1: " + tooWide},
		"empty lines":      {"a: |\n x\n" + strings.Repeat("\n", 200_000), `103: the file has "\n" more than 100 times in a row`},
		"merge signs":      {"a: " + strings.Repeat("<", 200_000), `1: the file has "<" more than 100 times in a row`},
		"tabs":             {`a: "` + strings.Repeat("\t ", 200_000) + `x"`, `1: the file has "\t" more than 100 times in a row`},
		"steps": {smallest + "runbooks:\n r:\n  steps:\n" + numbered(101, "  - {id: s#, kind: verify}\n"),
			"6: runbooks.r.steps has 101 steps; expected 1 to 100"},
	} {
		fuzztest.Quickly(t, func() {
			if _, err := Parse("f.yaml", []byte(test.text)); err == nil || err.Error() != "f.yaml:"+test.want {
				t.Errorf("%s:\ngot:  %.300v\nwant: f.yaml:%s", name, err, test.want)
			}
		})
	}
}

func TestManyCyclesAreFoundQuicklyAndGiveAShortError(t *testing.T) {
	text := smallest + "x-all: &all [" + numbered(150, "s#, ") + "]\nservices:\n" + numbered(500, " s#: {home: a, depends_on: *all}\n")
	fuzztest.Quickly(t, func() {
		_, err := Parse("f.yaml", []byte(text))
		problems, _ := errors.AsType[yamltree.Errors](err)
		if len(problems) != 101 || problems[0].Message != "services.s0.depends_on leads back to s0; expected no cycle" ||
			problems[100].String() != "f.yaml:106: and 50 more problems from here on" {
			t.Errorf("got %d problems: %v", len(problems), err)
		}
	})
}

func TestLongestDurationStaysLongThroughJSON(t *testing.T) {
	longest, _ := json.Marshal(model.Duration(math.MaxInt64))
	for _, text := range []string{string(longest), "1e300"} {
		var d model.Duration
		if err := json.Unmarshal([]byte(text), &d); err != nil || d != math.MaxInt64 {
			t.Errorf("%s seconds are read as %s, %v", text, d, err)
		}
	}
}
