package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/failoverd/failoverd/internal/postgres"
)

const (
	// heartbeatSlack is how far a heartbeat, written every second, may lag.
	heartbeatSlack = 10 * time.Second
	checkTimeout   = 10 * time.Minute
	checkRole      = "failoverd_check"
)

func (j *job) checkHeartbeat(ctx context.Context, beat *time.Time) (string, error) {
	conn, err := j.connect(ctx, postgres.Database)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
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
		return fmt.Sprintf("%s before the target; the WAL shows an outage, with no commit until %s", lag.Round(time.Second), stamp(s.silence.to)), nil
	case s.reached.Sub(beat) > s.slack:
		return "", fmt.Errorf("the last heartbeat is from %s, but transactions committed until %s; either data is missing or no agent ran then",
			stamp(beat), stamp(s.reached))
	default:
		return "", fmt.Errorf("the last heartbeat is from %s, %s before the target, and the archive holds no later commit; check that WAL is being archived",
			stamp(beat), lag.Round(time.Second))
	}
}

// amcheck checks every table and B-tree of every database, on half of the cores.
func (j *job) amcheck(ctx context.Context) (string, error) {
	if err := j.rollBackPrepared(ctx); err != nil {
		return "", err
	}
	host := j.dir
	if !fitsSocket(host) {
		var err error
		if host, err = ownDirectory(j.dir); err != nil {
			return "", err
		}
	}
	cmd := j.command(ctx, j.dir, "pg_amcheck", "--all", "--install-missing", "--heapallindexed", "--no-password",
		"--jobs", strconv.Itoa(max(1, runtime.NumCPU()/2)), "--host", host, "--port", strconv.Itoa(port), "--username", postgres.Superuser)
	options := "PGOPTIONS="
	for name, value := range j.sessionSettings() {
		options += " -c " + name + "=" + value
	}
	cmd.Env = append(cmd.Env, options)
	var said firstBytes
	cmd.Stdout = io.MultiWriter(j.log, &said)
	cmd.Stderr = cmd.Stdout
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("pg_amcheck: %w: %s", err, strings.Join(strings.Fields(string(said)), " "))
	}
	return "no corruption in any database", nil
}

// rollBackPrepared frees the locks of transactions that nobody will finish, for
// which a check would wait for ever.
func (j *job) rollBackPrepared(ctx context.Context) error {
	conn, err := j.connect(ctx, postgres.Database)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, "select database::text, pg_catalog.format('rollback prepared %L', gid) from pg_catalog.pg_prepared_xacts")
	var database, statement string
	_, err = pgx.ForEachRow(rows, []any{&database, &statement}, func() error {
		other, err := j.connect(ctx, database)
		if err != nil {
			return err
		}
		defer other.Close(ctx)
		_, err = other.Exec(ctx, statement)
		return err
	})
	return err
}

// firstBytes keeps the beginning of what is written to it.
type firstBytes []byte

func (f *firstBytes) Write(p []byte) (int, error) {
	const most = 600
	*f = append(*f, p[:min(len(p), most-len(*f))]...)
	return len(p), nil
}

// restrict leaves a session able to read every table, but not to write a file,
// run a program or, where PostgreSQL can prevent it, read a foreign table.
const restrict = `
do $$ begin
	create role ` + checkRole + ` bypassrls in role pg_read_all_data, pg_monitor;
exception when duplicate_object then null;
end $$;
select pg_catalog.set_config(name, 'foreign-table', false) from pg_catalog.pg_settings where name = 'restrict_nonsystem_relation_kind';
set session authorization ` + checkRole

func (j *job) checkSQL(ctx context.Context, check Check) error {
	timeout := cmp.Or(check.Timeout, checkTimeout)
	conn, err := j.connect(ctx, cmp.Or(check.Database, postgres.Database))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, restrict); err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, fmt.Sprintf("begin read only; set local statement_timeout = %d", max(1, timeout.Milliseconds()))); err != nil {
		return err
	}
	// The server's own timeout comes first, and frees its core.
	ctx, cancel := context.WithTimeout(ctx, timeout+quitGrace)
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
