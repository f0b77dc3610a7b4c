package postgres

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

const (
	// copyPrefix names the copies of the owner's files in the data directory. A
	// clone brings them to a node that has no such files of its own.
	copyPrefix = "failoverd_copy_"
	caFile     = "failoverd_ca.pem"
)

// Inherited is what an adopted instance keeps of its owner's configuration.
type Inherited struct {
	// Settings yield to the topology's parameters.
	Settings map[string]string
	// The files are empty on a node that was cloned from an adopted one.
	HBAFile, IdentFile string
	// CAFile is trusted beside the cluster's authority, where the adoption replaced the owner's certificate.
	CAFile string
	// Replaced are the slots that the standbys had, for which their new ones stand in.
	Replaced map[string]model.MemberName
}

// Replication are the settings that say who follows whom, which only the cluster may.
var Replication = []string{"primary_conninfo", "primary_slot_name", "synchronous_standby_names",
	"synchronized_standby_slots", "promote_trigger_file"}

// Places are the settings that name an instance's own files.
var Places = []string{"data_directory", "config_file", "hba_file", "ident_file", "external_pid_file"}

// AccessFiles returns the owner's pg_hba.conf and pg_ident.conf.
func (i Instance) AccessFiles(from Inherited) (hba, ident string) {
	return cmp.Or(from.HBAFile, i.Path("pg_hba.conf")), cmp.Or(from.IdentFile, i.Path("pg_ident.conf"))
}

// ClientCAFile holds the authorities of an adopted instance's clients, and the cluster's.
func (i Instance) ClientCAFile() string { return i.Path(caFile) }

// inherit reads the owner's files and keeps their copies fresh. One that the
// data directory lacks is made from its copy.
func (i Instance) inherit(from Inherited) (settings map[string]string, err error) {
	hba, ident := i.AccessFiles(from)
	for name, file := range map[string]string{"postgresql.conf": i.MainFile(), "pg_hba.conf": hba, "pg_ident.conf": ident} {
		if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) || file != i.Path(name) {
			continue
		}
		if text, err := os.ReadFile(i.Path(copyPrefix + name)); err == nil {
			if err := durable.WriteFile(file, text, i.fileMode()); err != nil {
				return nil, err
			}
		}
	}
	if settings, err = pgconf.ReadSettings(i.MainFile()); err != nil {
		return nil, err
	}
	portable := maps.Clone(settings)
	maps.DeleteFunc(portable, func(name, _ string) bool { return slices.Contains(Places, name) || slices.Contains(Replication, name) })
	return settings, i.keepCopy("postgresql.conf", i.MainFile(), pgconf.FormatParameters(portable))
}

// bothAuthorities returns the files by which an instance trusts its owner's authority and the cluster's.
func (i Instance) bothAuthorities(s Settings) ([]ownFile, error) {
	theirs, err := os.ReadFile(cmp.Or(s.Inherited.CAFile, i.Path(copyPrefix+"ca.pem")))
	if err != nil && s.Inherited.CAFile != "" {
		return nil, err
	}
	ours, err := os.ReadFile(s.Certificates.CA)
	return []ownFile{{copyPrefix + "ca.pem", string(theirs)}, {caFile, pgconf.Append(string(ours), string(theirs))}}, err
}

// keepCopy keeps what a clone needs of a file of the owner's, unless that is in its usual place and is cloned itself.
func (i Instance) keepCopy(usual, source, content string) error {
	if source == i.Path(usual) {
		return os.RemoveAll(i.Path(copyPrefix + usual))
	}
	_, err := i.write([]ownFile{{copyPrefix + usual, content}})
	return err
}

// useCopies gives a new clone the files that its source runs on. Others of the usual names are left from initdb.
func (i Instance) useCopies() error {
	for _, name := range []string{"postgresql.conf", "pg_hba.conf", "pg_ident.conf"} {
		if err := os.Rename(i.Path(copyPrefix+name), i.Path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return durable.SyncDir(i.DataDir)
}

// Configured reports whether the directory has failoverd's settings.
func (i Instance) Configured() bool {
	_, err := os.Stat(i.Path(pgconf.SettingsFile))
	return !errors.Is(err, fs.ErrNotExist)
}

// Unconfigure removes failoverd's files, apart from those that the settings name.
func (i Instance) Unconfigure(settings map[string]string) error {
	named := slices.Collect(maps.Values(settings))
	for _, name := range []string{
		copyPrefix + "postgresql.conf", copyPrefix + "pg_hba.conf", copyPrefix + "pg_ident.conf", copyPrefix + "ca.pem",
		caFile, pgconf.HBAFile, pgconf.IdentFile, parkedFile, pgconf.SettingsFile,
	} {
		if !slices.Contains(named, i.Path(name)) {
			if err := os.RemoveAll(i.Path(name)); err != nil {
				return err
			}
		}
	}
	return durable.SyncDir(i.DataDir)
}
