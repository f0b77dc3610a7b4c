package model

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// IsName reports whether text can name a cluster, region, member or service.
func IsName(text string) bool { return NamePattern.MatchString(text) }

// MaxLine is the length of the longest line in a topology.
const MaxLine = 4096

// IsOneLine reports whether text is printable, and no longer than a line may be.
func IsOneLine(text string) bool { return len(text) <= MaxLine && IsPrintable(text) }

// IsPrintable refuses control characters, and the mark that stands for bytes that were not UTF-8.
func IsPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c != '\t' && unicode.IsControl(c) || c == utf8.RuneError })
}

// MaxName is the length of the longest name.
const MaxName = 40

// NamePattern is the form of the name of a cluster, region, member or service.
var NamePattern = regexp.MustCompile(`^[a-z][a-z0-9-]{0,` + strconv.Itoa(MaxName-1) + `}$`)
