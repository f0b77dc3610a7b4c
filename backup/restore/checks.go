package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgbin"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

const (
	// heartbeatSlack is how far a heartbeat, written every second, may lag.
	heartbeatSlack = 10 * time.Second
	checkTimeout   = 10 * time.Minute
	checkRole      = "failoverd_check"

	duplicateObject pgsession.State = "42710"
)

func (j *job) checkHeartbeat(ctx context.Context, beat *time.Time) (string, error) {
	connecting, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	conn, err := pgsession.OpenHome(connecting, j.target(""))
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	if err := pgsession.CheckHeartbeat(ctx, conn); err != nil {
		return "", err
	}
	if err := conn.QueryRow(ctx, "select at from failoverd.heartbeat").Scan(beat); err != nil {
		return "", fmt.Errorf("read the row that the primary's agent writes: %w", err)
	}
	*beat = beat.UTC()
	return j.feed.survey.judge(*beat)
}

// judge says whether the copy's heartbeat is the one that the target calls for.
func (s *survey) judge(beat time.Time) (string, error) {
	moment := s.target.Time
	if moment.IsZero() {
		// The WAL from the backup on may hold no commit at all.
		moment = cmp.Or(s.latest, s.base.Finished)
	}
	switch lag := moment.Sub(beat); {
	case lag < 0:
		return "", fmt.Errorf("the last heartbeat, at %s, is after the target, %s", stamp(beat), stamp(moment))
	case lag <= s.slack:
		return fmt.Sprintf("%s before the target", lag.Round(time.Millisecond)), nil
	case s.silence.from.Sub(beat) <= s.slack && moment.Sub(s.silence.to) <= s.slack:
		return fmt.Sprintf("%s before the target; the WAL shows an outage, with no commit until %s",
			lag.Round(time.Second), stamp(s.silence.to)), nil
	case s.reached.Sub(beat) > s.slack:
		return "", fmt.Errorf("the last heartbeat is from %s, but transactions committed until %s; "+
			"either data is missing or no agent ran then", stamp(beat), stamp(s.reached))
	default:
		return "", fmt.Errorf("the last heartbeat is from %s, %s before the target, and the archive holds no later commit; "+
			"check that WAL is being archived",
			stamp(beat), lag.Round(time.Second))
	}
}

// restrict leaves a session able to read every table, but not to write a file,
// run a program or, where PostgreSQL can prevent it, read a foreign table.
const restrict = `
select pg_catalog.set_config(name, 'foreign-table', false) from pg_catalog.pg_settings where name = 'restrict_nonsystem_relation_kind';
set session authorization ` + checkRole

// connectAsClient leaves in force the owner's defaults that give a query its meaning, such as search_path.
func (j *job) connectAsClient(ctx context.Context, database string) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	target := j.target(database)
	target.AsClient, target.Settings = true, pgsession.Privileged(target.Version)
	for _, name := range []string{
		"statement_timeout", "lock_timeout", "idle_session_timeout", "idle_in_transaction_session_timeout",
		"default_transaction_read_only", "role", "local_preload_libraries",
	} {
		target.Settings[name] = pgsession.Neutral[name]
	}
	if database == "" || database == model.UsualDatabase {
		return pgsession.OpenUsual(ctx, target)
	}
	return pgsession.Open(ctx, target)
}

func (j *job) checkSQL(ctx context.Context, check Check) error {
	timeout := cmp.Or(check.Timeout, checkTimeout)
	conn, err := j.connectAsClient(ctx, check.Database)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, "create role "+checkRole+" bypassrls in role pg_read_all_data, pg_monitor")
	if err != nil && pgsession.Code(err) != duplicateObject {
		return err
	}
	if _, err := conn.Exec(ctx, restrict); err != nil {
		return err
	}
	begin := fmt.Sprintf("begin read only; set local statement_timeout = %d", max(1, timeout.Milliseconds()))
	if _, err := conn.Exec(ctx, begin); err != nil {
		return err
	}
	// The server's own timeout comes first, and frees its core.
	ctx, cancel := context.WithTimeout(ctx, timeout+pgbin.QuitGrace)
	defer cancel()
	rows, err := conn.Query(ctx, check.SQL)
	if err != nil {
		return err
	}
	if columns := rows.FieldDescriptions(); len(columns) > 1 || len(columns) == 1 && columns[0].DataTypeOID != pgtype.BoolOID {
		rows.Close()
		return errors.New("it must return one column, of type boolean")
	}
	passed, err := pgx.CollectExactlyOneRow(rows, pgx.RowTo[*bool])
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return errors.New("it returned no row")
	case errors.Is(err, pgx.ErrTooManyRows):
		return errors.New("it returned more than one row")
	case err != nil:
		return err
	case passed == nil:
		return errors.New("it returned null")
	case !*passed:
		return errors.New("it returned false")
	}
	return nil
}
