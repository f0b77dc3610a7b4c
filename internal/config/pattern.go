package config

import (
	"regexp"
	"sync"
)

// pattern is compiled at its first use. Together they take megabytes, which an agent and its guard have no use for.
type pattern func() *regexp.Regexp

func newPattern(expression string) pattern {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
