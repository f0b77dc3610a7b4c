package basebackup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/failoverd/failoverd/backup"
	"github.com/failoverd/failoverd/backup/internal/datadir"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/engine/postgres/admin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgconf"
)

const (
	queryTimeout      = time.Minute
	checkpointTimeout = time.Hour
)

// session is the connection that keeps a server in backup mode. Closing it ends
// that mode and drops its slot, so a crash leaves nothing behind.
type session struct {
	conn    *pgx.Conn
	layout  datadir.Layout
	system  backup.SystemID
	version int
	size    wal.SegmentSize
	standby bool
	pages   pageLayout
	// slot holds the WAL that the backup needs. It is empty if none was free.
	slot string
}

func (s *session) row(ctx context.Context, timeout time.Duration, sql string, into ...any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := s.conn.QueryRow(ctx, sql).Scan(into...)
	if err != nil && ctx.Err() == nil && s.conn.IsClosed() {
		return fmt.Errorf("%w: %w", backup.ErrInterrupted, err)
	}
	return err
}

func openSession(ctx context.Context, db backup.Database) (*session, error) {
	connecting, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	conn, err := db.Connect(connecting)
	if err != nil {
		return nil, fmt.Errorf("%w: connecting to PostgreSQL: %w", backup.ErrInterrupted, err)
	}
	s := &session{conn: conn}
	if err := s.describe(ctx); err != nil {
		s.close(ctx)
		return nil, err
	}
	return s, nil
}

func (s *session) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = s.conn.Close(ctx)
}

func (s *session) describe(ctx context.Context) error {
	var system int64
	var catalog, timeouts int
	var checksums bool
	err := s.row(ctx, queryTimeout, `
		select current_setting('data_directory'), current_setting('config_file'), current_setting('hba_file'),
		       current_setting('ident_file'), current_setting('server_version_num')::int / 10000,
		       system_identifier, catalog_version_no, bytes_per_wal_segment, pg_is_in_recovery(),
		       current_setting('data_checksums') = 'on', database_block_size, blocks_per_segment,
		       (select count(set_config(name, '0', false)) from pg_settings
		        where name in ('statement_timeout', 'idle_session_timeout', 'transaction_timeout'))
		from pg_control_system(), pg_control_init()`,
		&s.layout.DataDir, &s.layout.ConfigFile, &s.layout.HBAFile, &s.layout.IdentFile, &s.version,
		&system, &catalog, &s.size, &s.standby, &checksums, &s.pages.bytes, &s.pages.perFile, &timeouts)
	if err != nil {
		return fmt.Errorf("asking PostgreSQL for its directories, which takes a superuser: %w", err)
	}
	if s.version < 15 {
		return fmt.Errorf("the server is PostgreSQL %d, and backups need 15 or later", s.version)
	}
	// Files are read in multiples of the usual page.
	if !checksums || s.pages.bytes > 8<<10 {
		s.pages = pageLayout{}
	}
	s.system = backup.SystemID(strconv.FormatUint(uint64(system), 10))
	s.layout.VersionDir = fmt.Sprintf("PG_%d_%d", s.version, catalog)
	return nil
}

// start enters backup mode.
func (s *session) start(ctx context.Context) (start backup.LSN, started time.Time, err error) {
	err = s.row(ctx, queryTimeout,
		`select slot_name from pg_create_physical_replication_slot('base_backup_' || pg_backend_pid(), true, true)`, &s.slot)
	// With no slot to spare, an archiver or wal_keep_size may still provide the WAL.
	if _, refused := errors.AsType[*pgconn.PgError](err); err != nil && (!refused || s.conn.IsClosed()) {
		return 0, started, fmt.Errorf("reserving WAL: %w", err)
	}
	var text string
	if err := s.row(ctx, checkpointTimeout, `select clock_timestamp(), pg_backup_start('failoverd', true)::text`,
		&started, &text); err != nil {
		return 0, started, fmt.Errorf("pg_backup_start: %w", err)
	}
	start, err = wal.ParseLSN(text)
	return start, started.UTC(), err
}

var labelTimeline = regexp.MustCompile(`(?m)^START TIMELINE: (\d+)$`)

// stop leaves backup mode, fills in where b starts and stops, and returns the
// content of backup_label. PostgreSQL refuses if the server has been promoted.
func (s *session) stop(ctx context.Context, b *backup.Backup) (label string, err error) {
	var stop string
	if err := s.row(ctx, checkpointTimeout, `select lsn::text, labelfile from pg_backup_stop(false)`, &stop, &label); err != nil {
		if _, changed := s.progress(ctx); errors.Is(changed, backup.ErrInterrupted) {
			err = changed
		}
		return "", fmt.Errorf("pg_backup_stop: %w", err)
	}
	now, err := s.progress(ctx)
	if err != nil {
		return "", err
	}
	if b.Stop.LSN, err = wal.ParseLSN(stop); err != nil {
		return "", err
	}
	found := labelTimeline.FindStringSubmatch(label)
	if found == nil {
		return "", fmt.Errorf("pg_backup_stop gave a label with no timeline: %q", label)
	}
	timeline, err := strconv.ParseUint(found[1], 10, 32)
	b.Start.Timeline, b.Stop.Timeline, b.Finished = backup.Timeline(timeline), timelineAt(now.lineage, b.Stop.LSN-1), now.time
	return label, err
}

// progress is how far a server has come.
type progress struct {
	// flushed is the end of the WAL in its pg_wal.
	flushed backup.LSN
	lineage backup.Lineage
	// time is no earlier than any commit that it has applied, whichever clock
	// stamped that.
	time time.Time
}

func (s *session) progress(ctx context.Context) (p progress, err error) {
	var standby bool
	var flushed string
	var timeline backup.Timeline
	// A standby replays a switch record before the rest of that segment arrives, so
	// it is what it has received that counts.
	err = s.row(ctx, queryTimeout, `
		select pg_is_in_recovery(), greatest(clock_timestamp(), pg_last_xact_replay_timestamp()),
		       case when pg_is_in_recovery() then coalesce(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn())
		            else pg_current_wal_flush_lsn() end::text,
		       case when pg_is_in_recovery() then greatest(timeline_id, min_recovery_end_timeline,
		            (select received_tli from pg_stat_wal_receiver))
		            else ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int end::bigint & 4294967295
		from pg_control_checkpoint(), pg_control_recovery()`, &standby, &p.time, &flushed, &timeline)
	if err != nil {
		return p, fmt.Errorf("asking PostgreSQL for its position: %w", err)
	}
	if standby != s.standby {
		return p, fmt.Errorf("%w: the standby was promoted", backup.ErrInterrupted)
	}
	history, err := os.ReadFile(s.walPath(timeline.HistoryFile()))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return p, err
	}
	if p.lineage, err = wal.ParseHistory(timeline, string(history)); err != nil {
		return p, err
	}
	p.time = p.time.UTC()
	p.flushed, err = wal.ParseLSN(flushed)
	return p, err
}

// release lets the server recycle the WAL before lsn. It may fail: a slot that
// outgrew max_slot_wal_keep_size holds nothing any more.
func (s *session) release(ctx context.Context, lsn backup.LSN) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	_, _ = s.conn.Exec(ctx, `select pg_replication_slot_advance(slot_name, $2::text::pg_lsn) from pg_replication_slots
		where slot_name = $1 and restart_lsn < $2::text::pg_lsn`, s.slot, lsn.String())
}

func (s *session) walPath(name string) string { return filepath.Join(s.layout.DataDir, "pg_wal", name) }

// timelineAt returns the timeline that wrote the byte at lsn.
func timelineAt(lineage backup.Lineage, lsn backup.LSN) backup.Timeline {
	for _, branch := range slices.Backward(lineage[1:]) {
		if branch.LSN <= lsn {
			return branch.Timeline
		}
	}
	return lineage[0].Timeline
}

// settings returns the content of [SettingsFile].
func (s *session) settings(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	values, err := admin.NeededSettings(ctx, s.conn)
	return []byte(pgconf.FormatParameters(values)), err
}
