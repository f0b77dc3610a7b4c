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
	conn, err := i.DialDatabase(ctx, database)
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
