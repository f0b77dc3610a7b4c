package postgres

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"golang.org/x/sys/unix"
)

// comparedSettings are those by which a promoted standby could serve worse than its primary.
var comparedSettings = strings.Fields(`max_connections shared_buffers work_mem max_worker_processes max_wal_senders max_replication_slots
	max_prepared_transactions max_locks_per_transaction wal_level shared_preload_libraries archive_mode recovery_min_apply_delay fsync TimeZone`)

// Survey is what decides whether one instance can stand in for another.
type Survey struct {
	Version              string
	Settings             map[string]string
	Installed, Available []string
	ReplayPaused         bool
	Tablespaces          bool
	Bytes, Free          int64
}

// Survey looks at the instance, or if it is not running only at its host.
func (i Instance) Survey(ctx context.Context, running bool) (s Survey, err error) {
	if s.Free, err = FreeSpace(i.DataDir); err != nil {
		return s, err
	}
	if !running {
		said, err := Run(ctx, i.BinDir, "postgres", "--version")
		s.Version = versionPattern.FindString(said)
		return s, err
	}
	conn, err := i.Dial(ctx)
	if err != nil {
		return s, err
	}
	defer conn.Close(ctx)
	var databases []string
	err = conn.QueryRow(ctx, `
		select current_setting('server_version'), (select json_object_agg(name, current_setting(name)) from pg_settings where name = any ($1)),
		       array(select name::text from pg_available_extensions order by 1),
		       case when pg_is_in_recovery() then pg_is_wal_replay_paused() else false end,
		       exists (select from pg_tablespace where spcname !~ '^pg_'),
		       (select sum(pg_database_size(oid))::bigint from pg_database),
		       array(select datname::text from pg_database where datallowconn and not datistemplate and not pg_is_in_recovery() order by 1 limit 200)`,
		comparedSettings).Scan(&s.Version, &s.Settings, &s.Available, &s.ReplayPaused, &s.Tablespaces, &s.Bytes, &databases)
	s.Version = versionPattern.FindString(s.Version)
	for _, database := range databases {
		installed, extensionsErr := i.extensions(ctx, database)
		s.Installed, err = append(s.Installed, installed...), cmp.Or(err, extensionsErr)
	}
	slices.Sort(s.Installed)
	s.Installed = slices.Compact(s.Installed)
	return s, err
}

var versionPattern = regexp.MustCompile(`\d+(\.\d+)?`)

func (i Instance) extensions(ctx context.Context, database string) ([]string, error) {
	settings, err := i.connConfig()
	if err != nil {
		return nil, err
	}
	settings.Database = database
	conn, err := pgx.ConnectConfig(ctx, settings)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, `select extname::text from pg_extension`)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// FreeSpace returns how many bytes can be written to a directory, which need not exist yet.
func FreeSpace(dir string) (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		return FreeSpace(filepath.Dir(dir))
	}
	return int64(stat.Bavail) * int64(stat.Bsize), err //nolint:unconvert // the types differ between systems
}

// Execute runs a user's statements, as one transaction unless they say otherwise.
// They fail if the last one gives a single boolean that is not true.
func (i Instance) Execute(ctx context.Context, database, statements string, readOnly bool) (string, error) {
	settings, err := i.connConfig()
	if err != nil {
		return "", err
	}
	// Unlike the agent's own, these commits wait for a standby if others do.
	settings.Database, settings.RuntimeParams = database, map[string]string{"application_name": "failoverd step", "client_connection_check_interval": "1s"}
	if readOnly {
		settings.RuntimeParams["default_transaction_read_only"] = "on"
	}
	conn, err := pgconn.ConnectConfig(ctx, &settings.Config)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	var last pgconn.CommandTag
	var denied bool
	results := conn.Exec(ctx, statements)
	for results.NextResult() {
		rows := results.ResultReader()
		fields := rows.FieldDescriptions()
		isBoolean := len(fields) == 1 && fields[0].DataTypeOID == pgtype.BoolOID
		for denied = false; rows.NextRow(); {
			denied = denied || (isBoolean && string(rows.Values()[0]) != "t")
		}
		last, _ = rows.Close() // The error is the whole reader's too.
	}
	if err := results.Close(); err != nil {
		return "", err
	} else if denied {
		return "", errors.New("the query did not give true")
	}
	return last.String(), nil
}
