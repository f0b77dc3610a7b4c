// Package pgsession opens every session that failoverd has with PostgreSQL, so
// that each works whatever the database's owner has set or revoked.
package pgsession

import (
	"context"
	"crypto/tls"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/failoverd/failoverd/internal/platform/distance"
)

// Target is a server, and how to log in to it.
type Target struct {
	// Host is a name, an address or the directory of a socket.
	Host string
	Port uint16
	User string
	// TLS is nil for none.
	TLS      *tls.Config
	Password string
	// Bound has the server prove, by SCRAM with channel binding, that it knows the password too.
	Bound bool
	// Conninfo is a libpq connection string, which stands for all of the above.
	Conninfo string

	Database string
	// Name is the session's application_name.
	Name string
	// Superuser is set for a superuser's login. Version is then the server's major version, if it is known.
	Superuser bool
	Version   int
	// AsClient leaves the owner's defaults in force, for a session that runs users' statements.
	AsClient bool
	// Once is set if no statement is run twice, which saves the round trip that prepares it.
	Once bool
	// Settings win over all others.
	Settings map[string]string
	// Dial is nil for the network.
	Dial pgconn.DialFunc
}

// NoFile, in a connection string, keeps libpq from taking a certificate from the user's home directory.
const NoFile = "/dev/null/none"

// Neutral are the settings that any role may choose and by which a default of the
// owner's could change what our statements do. Those that a client sends as it
// logs in win over the server's, the database's and the role's.
var Neutral = map[string]string{
	"statement_timeout": "0", "lock_timeout": "0", "idle_session_timeout": "0", "idle_in_transaction_session_timeout": "0",
	"default_transaction_read_only": "off", "default_transaction_isolation": "read committed", "default_transaction_deferrable": "off",
	"role": "none", "search_path": "pg_catalog, pg_temp", "local_preload_libraries": "", "exit_on_error": "off", "post_auth_delay": "0",
	// No conversion: paths, and the names of databases and roles, are bytes in no one encoding.
	"client_encoding": "SQL_ASCII", "client_min_messages": "error",
	"DateStyle": "ISO", "IntervalStyle": "postgres", "extra_float_digits": "3", "bytea_output": "hex",
	"standard_conforming_strings": "on", "array_nulls": "on", "transform_null_equals": "off", "quote_all_identifiers": "off",
	"default_tablespace": "", "default_table_access_method": "heap",
	"jit": "off", "max_parallel_workers_per_gather": "0", "work_mem": "4MB",
	// A session whose client has vanished gives its place back in a minute.
	"tcp_keepalives_idle": "30", "tcp_keepalives_interval": "10", "tcp_keepalives_count": "3", "tcp_user_timeout": "0",
}

// Privileged returns the further settings that keep the owner's libraries, triggers
// and limits out of a session. A superuser sends them, and gives them to our other roles.
func Privileged(version int) map[string]string {
	settings := map[string]string{"session_preload_libraries": "", "session_replication_role": "replica",
		"temp_file_limit": "-1", "lc_messages": "C"}
	if version >= 17 {
		settings["event_triggers"], settings["transaction_timeout"] = "off", "0"
	}
	return settings
}

// blank is read once, since that takes the environment and several files. It overrides what they could change.
var blank = sync.OnceValues(func() (*pgx.ConnConfig, error) {
	return pgx.ParseConfig("sslmode=disable sslnegotiation=postgres target_session_attrs=any channel_binding=prefer")
})

func (t Target) config() (*pgx.ConnConfig, error) {
	if t.Conninfo != "" {
		conninfo := strings.ReplaceAll(t.Conninfo, "'"+NoFile+"'", "''")
		return pgx.ParseConfig("password='' sslkey='' " + conninfo + " target_session_attrs=any")
	}
	config, err := blank()
	if err != nil {
		return nil, err
	}
	config = config.Copy()
	config.Host, config.Port, config.Fallbacks = t.Host, t.Port, nil
	config.User, config.Password, config.TLSConfig, config.RequireAuth = t.User, t.Password, t.TLS, ""
	if t.Bound {
		config.ChannelBinding, config.RequireAuth = "require", "scram-sha-256"
	}
	return config, nil
}

// Open logs in to the target's database.
func Open(ctx context.Context, t Target) (*pgx.Conn, error) {
	config, err := t.config()
	if err != nil {
		return nil, err
	}
	// This also drops the keywords of a connection string that only libpq knows.
	config.RuntimeParams = map[string]string{"application_name": t.Name, "client_encoding": "UTF8"}
	if !t.AsClient {
		maps.Copy(config.RuntimeParams, Neutral)
	}
	if !t.AsClient && t.Superuser {
		maps.Copy(config.RuntimeParams, Privileged(t.Version))
	}
	maps.Copy(config.RuntimeParams, t.Settings)
	config.Database, config.StatementCacheCapacity, config.DescriptionCacheCapacity = t.Database, 64, 1
	if t.Once {
		config.DefaultQueryExecMode = pgx.QueryExecModeExec
	}
	if t.Dial != nil {
		config.DialFunc = t.Dial
	}
	config.DialFunc = distance.Timed(config.DialFunc)
	return pgx.ConnectConfig(ctx, config)
}

// Texts runs a query that gives one column of text.
func Texts(ctx context.Context, conn *pgx.Conn, query string, args ...any) ([]string, error) {
	rows, _ := conn.Query(ctx, query, args...)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// Keyword is one setting of a libpq connection string.
func Keyword(name, value string) string {
	return name + "='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "'"
}

// Options gives the sessions of one of PostgreSQL's own programs the [Neutral] settings
// and any more. It is a value for the keyword "options", or for PGOPTIONS.
func Options(more map[string]string) string {
	settings := maps.Clone(Neutral)
	maps.Copy(settings, more)
	escape := strings.NewReplacer(`\`, `\\`, " ", `\ `).Replace
	var options []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		options = append(options, "-c "+name+"="+escape(settings[name]))
	}
	return strings.Join(options, " ")
}

// Program returns the keywords that make a connection string fit for one of PostgreSQL's own programs.
func Program(name string) string {
	// A copy that waits for its disk or its checkpoint is not a standby that has gone.
	return " " + Keyword("application_name", name) + " " + Keyword("options", Options(map[string]string{"wal_sender_timeout": "60s"}))
}
