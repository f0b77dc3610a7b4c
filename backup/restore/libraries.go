package restore

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/internal/engine/postgres"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
)

const (
	preloadSetting     = "shared_preload_libraries"
	libraryPathSetting = "dynamic_library_path"
)

// originalSettings returns what the copy in dir takes over from the original.
// A backup that recorded nothing has only its files to go by.
func originalSettings(dir string) map[string]string {
	settings := map[string]string{}
	for name, value := range (postgres.Instance{DataDir: dir}).FileSettings() {
		if slices.Contains(postgres.CopiedSettings, name) {
			settings[name] = value
		}
	}
	record := filepath.Join(dir, backup.SettingsFile)
	recorded, _ := pgconf.ReadSettings(record)
	for name, value := range recorded {
		if slices.Contains(postgres.CopiedSettings, name) || strings.Contains(name, ".") {
			settings[name] = value
		}
	}
	_ = os.Remove(record) // It only takes room.
	return settings
}

// addLater adds what the WAL may need of the settings that the database has had since its backup.
func addLater(settings map[string]string, later []backup.Settings) {
	for _, recorded := range later {
		for name, value := range recorded {
			switch own, set := settings[name]; {
			case slices.Contains(admin.ReplayLimits, name):
				limit, _ := strconv.Atoi(value)
				raise(settings, name, limit)
			case name == libraryPathSetting:
				dirs := filepath.SplitList(cmp.Or(own, "$libdir"))
				more := slices.DeleteFunc(filepath.SplitList(value), func(dir string) bool { return slices.Contains(dirs, dir) })
				settings[name] = strings.Join(append(dirs, more...), ":")
			case strings.Contains(name, ".") && !set:
				settings[name] = value
			}
		}
	}
}

// choosePreload leaves in the settings those of the original's libraries that this host can load.
func (j *job) choosePreload(ctx context.Context, dir string, settings map[string]string) {
	var loaded pgbin.Libraries
	lists := []string{settings[preloadSetting], pgbin.Libraries(j.Preload).String()}
	for _, recorded := range j.summary.Settings {
		lists = append(lists, recorded[preloadSetting])
	}
	for _, name := range pgbin.ParseLibraries(lists...) {
		args := []string{"-D", dir, "-c", "config_file=" + os.DevNull}
		if path, set := settings[libraryPathSetting]; set {
			args = append(args, "-c", libraryPathSetting+"="+path)
		}
		// One may need those before it.
		with := append(slices.Clone(loaded), name)
		if result := with.Try(j.command(ctx, dir, "postgres", args...)); result.Loaded {
			loaded = with
		} else {
			j.unloaded = append(j.unloaded, name)
			j.warn(fmt.Errorf("the copy does without the library %s, which the original preloads: %s", name, result.Complaint))
		}
	}
	if settings[preloadSetting] = loaded.String(); len(loaded) > 0 {
		// A library's workers would run the original's jobs a second time.
		settings["max_worker_processes"] = "0"
	}
}

// explainReplay adds the cure to a failure to replay the records of an extension.
func (j *job) explainReplay(err error) error {
	switch {
	case !strings.Contains(err.Error(), "resource manager with ID"):
		return err
	case len(j.unloaded) > 0:
		return fmt.Errorf("%w; install the library %s on this host", err, strings.Join(j.unloaded, " or "))
	}
	return fmt.Errorf("%w; backup %s has no record of that extension's library, so give it to drctl restore with --preload",
		err, j.summary.Backup.ID)
}
