package datadir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	mainConfig  = "postgresql.conf"
	hbaConfig   = "pg_hba.conf"
	identConfig = "pg_ident.conf"
	// maxIncludeDepth is PostgreSQL's own limit.
	maxIncludeDepth = 10
)

var directive = regexp.MustCompile(`^\s*([A-Za-z_]+)[\s=]*(?:'((?:[^']|'')*)'|([^\s#']+))`)

// Configuration returns the three configuration files by the names that they
// have in a data directory, wherever the server keeps them. In postgresql.conf,
// settings that would lead a copy back to the original's files are commented out,
// and files included from outside the data directory are written in place.
func (l Layout) Configuration() (map[string][]byte, error) {
	var main bytes.Buffer
	if err := l.flatten(&main, l.ConfigFile, 0); err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	files := map[string][]byte{mainConfig: main.Bytes()}
	for name, path := range map[string]string{hbaConfig: l.HBAFile, identConfig: l.IdentFile} {
		text, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("reading the configuration: %w", err)
		}
		files[name] = text
	}
	return files, nil
}

func (l Layout) flatten(out *bytes.Buffer, path string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s is included more than %d levels deep; look for a file that includes itself", path, maxIncludeDepth)
	}
	text, err := os.ReadFile(path)
	if depth > 0 && errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSuffix(line, "\n") + "\n"
		var setting, value string
		if parts := directive.FindStringSubmatch(line); parts != nil {
			setting, value = strings.ToLower(parts[1]), strings.ReplaceAll(parts[2], "''", "'")+parts[3]
		}
		switch setting {
		case "data_directory", "config_file", "hba_file", "ident_file", "external_pid_file":
			out.WriteString("# " + line)
		case "include", "include_if_exists", "include_dir":
			if err := l.include(out, line, filepath.Dir(path), value, depth); err != nil {
				return err
			}
		default:
			out.WriteString(line)
		}
	}
	return nil
}

// include handles a line, of a file in dir, that includes target.
func (l Layout) include(out *bytes.Buffer, line, dir, target string, depth int) error {
	local := dir == filepath.Clean(l.DataDir) && filepath.IsLocal(target)
	if local && !strings.HasPrefix(target, "failoverd.") {
		out.WriteString(line)
		return nil
	}
	out.WriteString("# " + line)
	if local {
		// The agent's own settings describe one node's place in the cluster.
		return nil
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	entries, err := os.ReadDir(target)
	if err != nil {
		return l.flatten(out, target, depth+1)
	}
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && strings.HasSuffix(name, ".conf") && !strings.HasPrefix(name, ".") {
			if err := l.flatten(out, filepath.Join(target, name), depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}
