// Package pgconf reads and writes the syntax of PostgreSQL's configuration and access files.
package pgconf

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/internal/platform/durable"
)

// MaxIncludes is how deep PostgreSQL lets files include one another.
const MaxIncludes = 10

var (
	settingLine = regexp.MustCompile(`^\s*([A-Za-z_][\w.$]*)[\s=]*(?:'((?:[^'\\]|''|\\.)*)'|([^\s#']+))`)
	escaped     = regexp.MustCompile(`''|\\[0-7]{1,3}|\\.`)
)

// ParseSetting reads one line of a configuration file. The name is empty if it sets nothing.
func ParseSetting(line string) (name, value string) {
	parts := settingLine.FindStringSubmatch(line)
	if parts == nil {
		return "", ""
	}
	return strings.ToLower(parts[1]), parts[3] + escaped.ReplaceAllStringFunc(parts[2], func(escape string) string {
		if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
			return string([]byte{byte(code)})
		}
		if at := strings.Index("bfnrt", escape[1:]); at >= 0 {
			return "\b\f\n\r\t"[at : at+1]
		}
		return escape[1:]
	})
}

// ReadSettings returns what a file and those that it includes set, apart from failoverd's own.
func ReadSettings(file string) (map[string]string, error) {
	values := map[string]string{}
	return values, ReadInto(values, file, 0, func() {})
}

// ReadAfterOurs returns what a file sets after it has included failoverd's.
func ReadAfterOurs(file string) (map[string]string, error) {
	values := map[string]string{}
	return values, ReadInto(values, file, 0, func() { clear(values) })
}

// ReadInto adds what a file sets to values. It calls atOurs in place of reading the file that failoverd writes.
func ReadInto(values map[string]string, file string, depth int, atOurs func()) error {
	if depth > MaxIncludes {
		return fmt.Errorf("%s is included more than %d levels deep", file, MaxIncludes)
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(text)) {
		name, value := ParseSetting(line)
		switch {
		case name == "":
		case isOurInclude(line):
			atOurs()
		case IsInclude(name):
			var files []string
			if files, err = Included(file, name, value); name == "include_if_exists" {
				err = nil // Here PostgreSQL also passes over a file that it may not look at.
			}
			for _, included := range files {
				err = errors.Join(err, ReadInto(values, included, depth+1, atOurs))
			}
		default:
			values[name] = value
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// IsInclude reports whether a line that begins with a word includes other files.
func IsInclude(word string) bool {
	return word == "include" || word == "include_if_exists" || word == "include_dir"
}

// Included lists, in order, the files that a line of a file includes.
func Included(file, directive, target string) (files []string, err error) {
	target = Beside(file, target)
	switch directive {
	case "include_dir":
		entries, err := os.ReadDir(target)
		for _, entry := range entries {
			if name := entry.Name(); !entry.IsDir() && strings.HasSuffix(name, ".conf") && name[0] != '.' {
				files = append(files, filepath.Join(target, name))
			}
		}
		return files, err
	case "include_if_exists":
		if _, err := os.Stat(target); errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	return []string{target}, nil
}

// Beside resolves a path that a file names.
func Beside(file, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}

func isOurInclude(line string) bool {
	name, value := ParseSetting(line)
	return name == "include_if_exists" && filepath.Base(value) == SettingsFile
}

// WithoutInclude returns the text of a main file as it was before failoverd's line.
func WithoutInclude(text string) string {
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(text)), isOurInclude), "")
}

// Edit changes somebody else's file, which keeps its mode and the links that lead to it.
func Edit(file string, change func(text string) string) (changed bool, err error) {
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(file); err == nil {
		if file, err = filepath.EvalSymlinks(file); err != nil {
			return false, err
		}
		mode = info.Mode().Perm()
	}
	old, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	text := change(string(old))
	if text == string(old) {
		return false, nil
	}
	return true, durable.WriteFile(file, []byte(text), mode)
}

// Append adds lines to a text whose last line may be unfinished.
func Append(text, lines string) string {
	if text != "" && lines != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + lines
}
