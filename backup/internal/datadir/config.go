package datadir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
)

const (
	mainConfig  = "postgresql.conf"
	hbaConfig   = "pg_hba.conf"
	identConfig = "pg_ident.conf"
)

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
	if depth > pgconf.MaxIncludes {
		return fmt.Errorf("%s is included more than %d levels deep; look for a file that includes itself", path, pgconf.MaxIncludes)
	}
	text, err := os.ReadFile(path)
	if depth > 0 && errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSuffix(line, "\n") + "\n"
		switch setting, _ := pgconf.ParseSetting(line); setting {
		case "data_directory", "config_file", "hba_file", "ident_file", "external_pid_file":
			out.WriteString("# " + line)
		default:
			if !pgconf.IsInclude(setting) {
				out.WriteString(line)
			} else if err := l.include(out, path, line, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

// include handles a line of a file that includes others.
func (l Layout) include(out *bytes.Buffer, file, line string, depth int) error {
	directive, target := pgconf.ParseSetting(line)
	local := filepath.Dir(file) == filepath.Clean(l.DataDir) && filepath.IsLocal(target)
	if local && !strings.HasPrefix(target, "failoverd.") {
		out.WriteString(line)
		return nil
	}
	out.WriteString("# " + line)
	if local {
		// The agent's own settings describe one node's place in the cluster.
		return nil
	}
	files, err := pgconf.Included(file, directive, target)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, included := range files {
		if err := l.flatten(out, included, depth+1); err != nil {
			return err
		}
	}
	return nil
}
