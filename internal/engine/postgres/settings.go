package postgres

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/platform/durable"
)

// Superuser is the superuser of a database that failoverd makes.
const Superuser = "postgres"

// defaults yield to the topology's parameters.
var defaults = map[string]string{
	// Lets the other standbys catch up with a newly promoted one, which had no slots for them.
	"wal_keep_size":         "256MB",
	"max_wal_senders":       "16",
	"max_replication_slots": "16",
}

// receiverDefaults also govern subscriptions, so an adopted database has them only on its standbys.
var receiverDefaults = map[string]string{
	// After a primary restarts, its commits wait until the synchronous standby has connected again.
	"wal_retrieve_retry_interval": "200ms",
	"wal_receiver_timeout":        "15s",
}

// senderDefaults govern every consumer of the WAL, so an adopted database has neither.
var senderDefaults = map[string]string{
	// A standby that is away cannot fill the primary's disk.
	"max_slot_wal_keep_size": strconv.Itoa(int(SlotLimit>>30)) + "GB",
	"wal_sender_timeout":     senderTimeout,
}

const senderTimeout = "15s"

// Settings is the configuration that the cluster wants for an instance.
type Settings struct {
	Node         model.MemberName
	Certificates Certificates
	Parameters   map[string]string
	HBA          []string
	// Nodes may replicate, and Servers may probe.
	Nodes, Servers []model.MemberName
	// ArchiveTimeout is how long a segment may stay open, zero for a service with no backups.
	ArchiveTimeout time.Duration
	// Upstream is nil for a primary.
	Upstream *Upstream
	// Synchronous is the value of synchronous_standby_names, from [Awaiting].
	Synchronous string
	// Followers are the standbys that logical consumers must not overtake.
	Followers []model.MemberName
	// Inherited is nil for a database that failoverd made.
	Inherited *Inherited
	// Passwords is set where TLS is the owner's, and members log in with passwords.
	Passwords bool
	// Running is set if a server has read an earlier configuration.
	Running bool
}

// Configure writes the instance's configuration and reports whether it changed.
func (i Instance) Configure(settings Settings) (bool, error) {
	var err error
	var own map[string]string
	var files []ownFile
	var parked bool
	if settings.Inherited != nil {
		if own, err = i.inherit(*settings.Inherited); err == nil && !settings.Passwords {
			files, err = i.bothAuthorities(settings)
		} else if err == nil {
			parked, err = i.parkTLS(settings)
		}
		if err != nil {
			return false, err
		}
	} else if _, err := os.Stat(i.MainFile()); err != nil {
		return false, err
	}
	values := i.Parameters(settings)
	for _, name := range Replication {
		if _, set := values[name]; !set && own[name] != "" {
			values[name] = ""
		}
	}
	access, err := i.configureAccess(context.Background(), settings)
	if err != nil {
		return access, err
	}
	changed, err := i.write(append(files, ownFile{pgconf.SettingsFile, pgconf.Header + pgconf.FormatParameters(values)}))
	changed = changed || access || parked
	if err != nil {
		return changed, err
	}
	included, err := pgconf.Edit(i.MainFile(), func(text string) string {
		// A backup has the line as a comment.
		if strings.Contains("\n"+text, "\n"+i.includeLine()) {
			return text
		}
		return pgconf.Append(pgconf.WithoutInclude(text), i.includeLine())
	})
	return changed || included, err
}

type ownFile struct{ name, content string }

func (i Instance) write(files []ownFile) (changed bool, err error) {
	for _, file := range files {
		if old, err := os.ReadFile(i.Path(file.name)); err == nil && string(old) == file.content {
			continue
		}
		if err := durable.WriteFile(i.Path(file.name), []byte(file.content), i.fileMode()); err != nil {
			return changed, err
		}
		changed = true
	}
	return changed, nil
}

// HasDefault reports whether failoverd gives a setting a value of its own where nobody else does.
func HasDefault(name string) bool { return defaults[name] != "" || receiverDefaults[name] != "" }

// Parameters returns all that failoverd sets.
func (i Instance) Parameters(s Settings) map[string]string {
	values := maps.Clone(defaults)
	if s.Inherited == nil {
		maps.Copy(values, senderDefaults)
	}
	if s.Inherited == nil || s.Upstream != nil {
		maps.Copy(values, receiverDefaults)
	}
	values["listen_addresses"], values["cluster_name"] = string(i.Address.Host()), string(s.Node)
	if s.ArchiveTimeout > 0 {
		values["archive_timeout"] = strconv.Itoa(int(max(1, s.ArchiveTimeout/time.Second)))
	}
	sockets := `"` + strings.ReplaceAll(i.SocketDir, `"`, `""`) + `"`
	if s.Inherited != nil {
		maps.Copy(values, s.Inherited.Settings)
		// Debian's programs look for the socket in the first directory.
		if theirs := values["unix_socket_directories"]; strings.Contains(theirs, sockets) {
			sockets = theirs
		} else if theirs != "" {
			sockets = theirs + "," + sockets
		}
		values["unix_socket_directories"] = ""
	}
	maps.Copy(values, i.slotSettings(s))
	for name, value := range s.Parameters {
		values[strings.ToLower(name)] = value
	}
	if s.Synchronous != "" {
		values["synchronous_standby_names"], values["synchronous_commit"] = s.Synchronous, WaitingCommit(values["synchronous_commit"])
	}
	if more := values["unix_socket_directories"]; more != "" && !strings.Contains(","+sockets+",", ","+more+",") {
		sockets += "," + more
	}
	maps.Copy(values, map[string]string{
		"unix_socket_directories": sockets,
		"port":                    strconv.Itoa(int(i.Address.Port())),
		"hba_file":                filepath.Join(i.DataDir, pgconf.HBAFile),
		"ident_file":              filepath.Join(i.DataDir, pgconf.IdentFile),
		"hot_standby":             "on",
		"wal_log_hints":           "on",
		"restart_after_crash":     "off",
		"wal_level":               cmp.Or(values["wal_level"], "replica"),
	})
	tls, _ := i.tlsSettings(s)
	maps.Copy(values, tls)
	if s.Upstream != nil {
		// The standby asks for its sender's timeout, so that none for a role or another consumer applies.
		timeout := values["wal_sender_timeout"]
		if timeout == "" {
			timeout = cmp.Or(i.ownSettings(s)["wal_sender_timeout"], senderTimeout)
		}
		option := "-c post_auth_delay=0 -c wal_sender_timeout=" + strings.ReplaceAll(timeout, " ", "")
		values["primary_conninfo"] = s.Upstream.Conninfo() + " " + pgsession.Keyword("options", option)
	}
	if s.Upstream != nil && !s.Upstream.NoSlot {
		values["primary_slot_name"] = s.Upstream.Slot()
	}
	return values
}
