package postgres

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
)

// fixed are the settings that must have failoverd's value, whenever it gives them one.
var fixed = strings.Fields(`port hba_file ident_file hot_standby wal_log_hints restart_after_crash archive_timeout
	ssl ssl_ca_file ssl_cert_file ssl_key_file synchronized_standby_slots sync_replication_slots`)

// overridesFailoverd reports whether somebody's setting would undo what failoverd relies on. Ours are all that it sets itself.
func (i Instance) overridesFailoverd(s Settings, ours map[string]string, name, value string) bool {
	own, set := ours[name]
	number, _ := strconv.Atoi(value)
	switch {
	case set && value == own:
		return false
	case slices.Contains(fixed, name):
		return set && (own != "on" || !IsOn(value))
	case slices.Contains(Replication, name):
		return value != own
	}
	switch name {
	case "synchronous_commit":
		return s.Synchronous != "" && WaitingCommit(value) != value
	case "ssl_crl_file", "ssl_crl_dir":
		return !s.Passwords && value != ""
	case "pre_auth_delay":
		return value != "0" // No probe would get in, and no session can turn it off.
	case "wal_level":
		return strings.EqualFold(value, "minimal")
	case "listen_addresses":
		return !Listens(value, string(i.Address.Host()))
	case "unix_socket_directories":
		return !strings.Contains(value, i.SocketDir)
	case "max_wal_senders", "max_replication_slots":
		least, _ := strconv.Atoi(own)
		return number < min(least, 2*len(s.Nodes)+2)
	case "wal_receiver_status_interval":
		return strings.Trim(value, "0. minsh") == "" // A standby would confirm nothing.
	}
	return EndsRecovery(name, value)
}

// EndsRecovery reports whether a setting keeps a standby from following every primary to come.
func EndsRecovery(name, value string) bool {
	switch name {
	case "recovery_target_timeline":
		return value != "latest"
	case "recovery_target", "recovery_target_lsn", "recovery_target_name", "recovery_target_time", "recovery_target_xid":
		return value != ""
	}
	return false
}

// Listens reports whether a value of listen_addresses covers a host.
func Listens(addresses, host string) bool {
	covering := []string{"*", host, "0.0.0.0"}
	if strings.Contains(host, ":") {
		covering[2] = "::"
	} else if host == "127.0.0.1" {
		covering = append(covering, "localhost")
	}
	return slices.ContainsFunc(strings.Split(addresses, ","), func(address string) bool {
		return slices.Contains(covering, strings.TrimSpace(address))
	})
}

// Reclaim undoes the overrides of what failoverd owns. Only two places win over its file: postgresql.auto.conf,
// from which they are taken out, and what follows its line in the main file, so that line moves to the end.
func (i Instance) Reclaim(s Settings) (undone []model.Override, err error) {
	ours := i.Parameters(s)
	usurping := func(values map[string]string, file string) (found []model.Override) {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			if i.overridesFailoverd(s, ours, name, values[name]) {
				found = append(found, model.Override{Setting: name, File: file})
			}
		}
		return found
	}
	// A file that cannot be read is not loaded either.
	late, _ := pgconf.ReadAfterOurs(i.MainFile())
	maps.DeleteFunc(late, func(name, _ string) bool { _, set := ours[name]; return !set && !slices.Contains(Replication, name) })
	if undone = usurping(late, i.MainFile()); len(undone) > 0 {
		if _, err := pgconf.Edit(i.MainFile(), func(text string) string {
			return pgconf.Append(pgconf.WithoutInclude(text), i.includeLine())
		}); err != nil {
			return nil, fmt.Errorf("%s overrides %s: %w", i.MainFile(), undone[0].Setting, err)
		}
	}
	auto, _ := i.AutoSettings()
	remove := map[string]string{}
	for _, override := range usurping(auto, i.AutoFile()) {
		undone, remove[override.Setting] = append(undone, override), ""
	}
	if len(remove) == 0 {
		return undone, nil
	}
	if err := i.EditAuto(remove, nil); err != nil {
		return nil, fmt.Errorf("%s overrides %s: %w", i.AutoFile(), undone[len(undone)-1].Setting, err)
	}
	auto, _ = i.AutoSettings()
	if left := usurping(auto, i.AutoFile()); len(left) > 0 {
		return nil, fmt.Errorf("a file that %s includes overrides %s; take that out", i.AutoFile(), left[0].Setting)
	}
	return undone, nil
}

// OwnSettings returns what failoverd's file says now.
func (i Instance) OwnSettings() (values map[string]string, file string) {
	values, _ = pgconf.ReadSettings(i.Path(pgconf.SettingsFile))
	return values, i.Path(pgconf.SettingsFile)
}

// FileStamp changes whenever one of the three files that hold the settings does, and costs no reading.
func (i Instance) FileStamp() string {
	var stamp string
	for _, file := range []string{i.MainFile(), i.AutoFile(), i.Path(pgconf.SettingsFile)} {
		if info, err := os.Stat(file); err == nil {
			stamp += fmt.Sprint(info.ModTime().UnixNano(), " ", info.Size(), " ")
		}
	}
	return stamp
}
