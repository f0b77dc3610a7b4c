package postgres

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
	"github.com/failoverd/failoverd/internal/platform/durable"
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

// Layers are the three places in which people set things, each winning over the one before.
// An agent stores them, so their JSON is a stored format.
type Layers struct {
	// Main is postgresql.conf with all that it includes, and Auto postgresql.auto.conf.
	Main       map[string]string `json:"main"`
	Parameters map[string]string `json:"parameters"`
	Auto       map[string]string `json:"auto"`
}

func (l Layers) all() []map[string]string { return []map[string]string{l.Main, l.Parameters, l.Auto} }

// ReadLayers reads the instance's files. The parameters are the topology's.
func (i Instance) ReadLayers(parameters map[string]string) (Layers, error) {
	main, mainErr := pgconf.ReadSettings(i.MainFile())
	auto, autoErr := i.AutoSettings()
	l := Layers{Main: main, Parameters: map[string]string{}, Auto: auto}
	maps.Copy(l.Parameters, parameters)
	return l, errors.Join(mainErr, autoErr)
}

// Equal reports whether two configurations say the same.
func (l Layers) Equal(other Layers) bool { return slices.EqualFunc(l.all(), other.all(), maps.Equal) }

// Value returns what a setting comes to, and where people change it.
func (l Layers) Value(name string) (value, place string) {
	places := []string{"postgresql.conf", "the topology's parameters", "ALTER SYSTEM"}
	for at, layer := range l.all() {
		for key, set := range layer {
			if strings.EqualFold(key, name) {
				value, place = set, places[at]
			}
		}
	}
	return value, place
}

// Changed names the settings that differ between two layers.
func Changed(a, b map[string]string) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		_, inA := a[name]
		_, inB := b[name]
		return inA == inB && a[name] == b[name]
	})
}

// WithThoseOf returns the layers with some of their settings as they are in others.
func (l Layers) WithThoseOf(others Layers, chosen func(name string) bool) Layers {
	mixed := Layers{maps.Clone(l.Main), maps.Clone(l.Parameters), maps.Clone(l.Auto)}
	for at, layer := range mixed.all() {
		maps.DeleteFunc(layer, func(name, _ string) bool { return chosen(name) })
		for name, value := range others.all()[at] {
			if chosen(name) && layer != nil {
				layer[name] = value
			}
		}
	}
	return mixed
}

// WriteStandIn writes a file that can take the main one's place, with its settings of another time.
func (i Instance) WriteStandIn(file string, settings map[string]string) error {
	i.ConfigFile = file
	text := "# Written by the failoverd agent: postgresql.conf as it last started.\n" + pgconf.FormatParameters(settings) + i.includeLine()
	return durable.WriteFile(file, []byte(text), 0o600)
}

// WithAuthorityOf returns the configuration with another's settings for judging clients' certificates.
// Earlier ones could let in a client that has been revoked since.
func (l Layers) WithAuthorityOf(present Layers) Layers {
	return l.WithThoseOf(present, func(name string) bool { return slices.Contains(clientAuthority, name) })
}

const rejectedSuffix = ".rejected-"

// RejectedAutoFiles lists what [Instance.ReplaceAuto] has kept, oldest first.
func (i Instance) RejectedAutoFiles() (files []string) {
	entries, _ := os.ReadDir(i.DataDir)
	for _, entry := range entries {
		if file := i.Path(entry.Name()); strings.HasPrefix(file, i.AutoFile()+rejectedSuffix) {
			files = append(files, file)
		}
	}
	return files
}

// ReplaceAuto gives postgresql.auto.conf its settings of another time, and keeps a copy of it.
func (i Instance) ReplaceAuto(settings map[string]string, now time.Time) error {
	text, err := os.ReadFile(i.AutoFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := durable.WriteFile(i.AutoFile()+rejectedSuffix+now.UTC().Format("20060102-150405"), text, i.fileMode()); err != nil {
		return err
	}
	_, err = pgconf.Edit(i.AutoFile(), func(string) string { return pgconf.FormatParameters(settings) })
	return err
}

// PutAutoBack undoes the last [Instance.ReplaceAuto].
func (i Instance) PutAutoBack() error {
	files := i.RejectedAutoFiles()
	if len(files) == 0 {
		return nil
	}
	last := files[len(files)-1]
	text, err := os.ReadFile(last)
	if err != nil {
		return err
	} else if _, err := pgconf.Edit(i.AutoFile(), func(string) string { return string(text) }); err != nil {
		return err
	}
	return os.Remove(last)
}

// Touched is when a server last wrote the control file, which it does soon after it has accepted its configuration.
func (i Instance) Touched() time.Time {
	if info, err := os.Stat(i.Path("global", "pg_control")); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}
