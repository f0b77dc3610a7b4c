package admin

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/core/wal"
)

// archiveSlots begins the names of the slots that hold the log for repositories.
// No node's slot does, since a name begins with a letter.
const archiveSlots = "failoverd__"

// ArchiveSlot is the slot that holds the log until a repository has it.
func ArchiveSlot(repository model.RepositoryName) string {
	return archiveSlots + strings.ReplaceAll(string(repository), "-", "_")
}

// SegmentSize is the size of the log's files.
func (s *Session) SegmentSize(ctx context.Context) (size wal.LSN, err error) {
	err = s.conn.QueryRow(ctx, `select bytes_per_wal_segment from pg_control_init()`).Scan(&size)
	return size, err
}

// HoldWAL advances a slot to a position, if it is behind, and returns where it
// stands. It is fresh if it had to be made, which it also has when PostgreSQL
// gave it up for holding more than max_slot_wal_keep_size.
func (s *Session) HoldWAL(ctx context.Context, slot string, from wal.LSN) (held wal.LSN, fresh bool, err error) {
	var text *string
	err = s.conn.QueryRow(ctx, `select case when wal_status <> 'lost' then restart_lsn::text end
		from pg_replication_slots where slot_name = $1`, slot).Scan(&text)
	if err == nil && text == nil {
		_, err = s.conn.Exec(ctx, `select pg_drop_replication_slot($1)`, slot)
	} else if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	if fresh = text == nil; fresh && err == nil {
		err = s.conn.QueryRow(ctx, `select lsn::text from pg_create_physical_replication_slot($1, true)`, slot).Scan(&text)
	}
	if err != nil {
		return 0, false, err
	}
	if held, err = wal.ParseLSN(*text); err != nil || from <= held {
		return held, fresh, err
	}
	_, err = s.conn.Exec(ctx, `select pg_replication_slot_advance($1, $2::text::pg_lsn)`, slot, from.String())
	return from, fresh, err
}

// KeepArchiveSlots drops the slots of every other repository.
func (s *Session) KeepArchiveSlots(ctx context.Context, repositories []model.RepositoryName) error {
	wanted := []string{}
	for _, name := range repositories {
		wanted = append(wanted, ArchiveSlot(name))
	}
	_, err := s.conn.Exec(ctx, `select pg_drop_replication_slot(slot_name) from pg_replication_slots
		where starts_with(slot_name, $1) and slot_name <> all ($2::text[])`, archiveSlots, wanted)
	return err
}

// SwitchWAL ends the primary's segment with a commit, so that every moment so far
// can be restored from it. It returns a position in that segment.
func (s *Session) SwitchWAL(ctx context.Context) (wal.LSN, error) {
	if _, err := s.conn.Exec(ctx, `select pg_current_xact_id()`); err != nil {
		return 0, err
	}
	var text string
	if err := s.conn.QueryRow(ctx, `select (pg_switch_wal() - 1)::text`).Scan(&text); err != nil {
		return 0, err
	}
	return wal.ParseLSN(text)
}

// ArchiveCommand reports on the instance's own archive_command: why it does not
// work, if so, and whether it has passed a position.
func (s *Session) ArchiveCommand(ctx context.Context, position wal.LSN) (trouble string, passed bool, err error) {
	err = s.conn.QueryRow(ctx, `
		select case when current_setting('archive_mode') = 'off' then 'archive_mode is off'
		            when last_failed_time > coalesce(last_archived_time, '-infinity') then 'archive_command fails for ' || last_failed_wal
		            else '' end,
		       coalesce(last_archived_wal >= pg_walfile_name($1::text::pg_lsn), false)
		from pg_stat_archiver`, max(position, 1).String()).Scan(&trouble, &passed)
	return trouble, passed, err
}

// ArchiveProgress says whether the instance archives, whether its last try worked, and which file was last refused.
func (s *Session) ArchiveProgress(ctx context.Context) (archives, works bool, refused string, err error) {
	err = s.conn.QueryRow(ctx, `
		select current_setting('archive_mode') <> 'off', coalesce(last_archived_time > last_failed_time, last_failed_time is null),
		       coalesce(last_failed_wal, '') from pg_stat_archiver`).Scan(&archives, &works, &refused)
	return archives, works, refused, err
}
