package postgres

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
)

// MainFile is the instance's postgresql.conf.
func (i Instance) MainFile() string { return cmp.Or(i.ConfigFile, i.Path("postgresql.conf")) }

// AutoFile is the one that ALTER SYSTEM writes.
func (i Instance) AutoFile() string { return i.Path("postgresql.auto.conf") }

// AutoSettings returns what ALTER SYSTEM has set.
func (i Instance) AutoSettings() (map[string]string, error) {
	values, err := pgconf.ReadSettings(i.AutoFile())
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return values, err
}

// EditAuto takes settings out of postgresql.auto.conf and adds others.
func (i Instance) EditAuto(remove, add map[string]string) error {
	_, err := pgconf.Edit(i.AutoFile(), func(text string) string {
		lines := slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool {
			name, _ := pgconf.ParseSetting(line)
			_, removed := remove[name]
			_, replaced := add[name]
			return removed || replaced
		})
		return pgconf.Append(strings.Join(lines, ""), pgconf.FormatParameters(add))
	})
	return err
}

// includeLine has the main file read failoverd's settings.
func (i Instance) includeLine() string {
	if i.ConfigFile == "" {
		return pgconf.FormatParameters(map[string]string{"include_if_exists": pgconf.SettingsFile})
	}
	return pgconf.FormatParameters(map[string]string{"include_if_exists": i.Path(pgconf.SettingsFile)})
}

// FileSettings returns what an instance's files set, failoverd's own included, as far as they can be read.
func (i Instance) FileSettings() map[string]string {
	values := map[string]string{}
	for _, file := range []string{i.MainFile(), i.Path(pgconf.SettingsFile), i.AutoFile()} {
		_ = pgconf.ReadInto(values, file, 0, func() {}) // A copy may lack what the original included.
	}
	return values
}

// CopiedSettings are those of an original that an isolated copy of it takes: they give
// queries their meaning, size something that the WAL fills, or bring code that the data needs.
var CopiedSettings = []string{
	"timezone", "datestyle", "intervalstyle", "search_path", "default_text_search_config",
	"max_replication_slots", "max_active_replication_origins",
	"shared_preload_libraries", "dynamic_library_path", "extension_control_path",
}
