package restore

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// amcheck checks every table and B-tree of every database, on half of the cores.
func (j *job) amcheck(ctx context.Context) (string, error) {
	if err := cmp.Or(j.rollBackPrepared(ctx), j.disableEventTriggers(ctx)); err != nil {
		return "", err
	}
	settings, err := j.amcheckSettings(ctx)
	if err != nil {
		return "", err
	}
	host := j.dir
	if !fitsSocket(host) {
		if host, err = ownDirectory(j.dir); err != nil {
			return "", err
		}
	}
	cmd := j.command(ctx, j.dir, "pg_amcheck", "--all", "--install-missing", "--heapallindexed", "--no-password",
		"--jobs", strconv.Itoa(max(1, runtime.NumCPU()/2)), "--host", host, "--port", strconv.Itoa(port), "--username", j.result.Superuser)
	cmd.Args = append(cmd.Args, "--maintenance-db", pgsession.Keyword("dbname", j.result.Database))
	cmd.Env = append(cmd.Env, "PGOPTIONS="+pgsession.Options(settings))
	var said firstBytes
	cmd.Stdout = io.MultiWriter(j.log, &said)
	cmd.Stderr = cmd.Stdout
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("pg_amcheck: %w: %s", err, strings.Join(strings.Fields(string(said)), " "))
	}
	return "no corruption in any database", nil
}

// amcheckSettings let a session find PostgreSQL's own extension, and still the libraries of the owner's indexes.
func (j *job) amcheckSettings(ctx context.Context) (map[string]string, error) {
	conn, err := j.connect(ctx, j.result.Database)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	var path string
	const query = "select concat_ws(':', '$libdir', nullif(current_setting('dynamic_library_path'), ''))"
	if err := conn.QueryRow(ctx, query).Scan(&path); err != nil {
		return nil, err
	}
	settings := pgsession.Privileged(j.summary.Backup.PostgresVersion)
	if settings["dynamic_library_path"] = path; j.summary.Backup.PostgresVersion >= 18 {
		settings["extension_control_path"] = "$system"
	}
	return settings, nil
}

// rollBackPrepared frees the locks of transactions that nobody will finish, for
// which a check would wait for ever.
func (j *job) rollBackPrepared(ctx context.Context) error {
	return j.runEach(ctx, "select database::text, format('rollback prepared %L', gid) from pg_prepared_xacts")
}

// disableEventTriggers lets amcheck be installed where a trigger refuses DDL even of a replica.
// From PostgreSQL 17 on, a session's setting does that.
func (j *job) disableEventTriggers(ctx context.Context) error {
	if j.summary.Backup.PostgresVersion >= 17 {
		return nil
	}
	// A limit of -2 marks what an interrupted DROP DATABASE has left.
	return j.runEach(ctx, `select datname::text, $$update pg_event_trigger set evtenabled = 'D' where evtenabled in ('A', 'R')$$
		from pg_database where datallowconn and datconnlimit <> -2`)
}

// runEach runs the statements that a query gives, each in the database that it gives before it.
func (j *job) runEach(ctx context.Context, query string) error {
	conn, err := j.connect(ctx, j.result.Database)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, query)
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
