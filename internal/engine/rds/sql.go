package rds

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/failoverd/failoverd/detector"
	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
	"github.com/failoverd/failoverd/internal/platform/disk"
	"github.com/failoverd/failoverd/internal/provider/webhook"
)

// probeTimeout bounds a probe, however long the service's patience.
const probeTimeout = 10 * time.Second

// The heartbeat is one row with the primary's time. On a replica it shows the lag, and in a
// restored copy the moment. Aurora has no log positions that could do the same.
const (
	makeHeartbeat = `do $$ begin
	if pg_catalog.to_regnamespace('failoverd') is null then create schema failoverd; end if;
end $$;
create table if not exists failoverd.managed_heartbeat (one boolean primary key default true check (one), at timestamptz not null)`
	writeHeartbeat = `insert into failoverd.managed_heartbeat (at) values (pg_catalog.clock_timestamp())
on conflict (one) do update set at = pg_catalog.clock_timestamp() returning at`
	readHeartbeat = `select at from failoverd.managed_heartbeat`
)

// Reading is what a probe found. One that fails may still have found the role.
type Reading struct {
	Writable, Recovering bool
	Beat                 time.Time
}

// Probe logs in to a region's member, and commits a heartbeat or reads the last. A failure that
// does not show the database to be down, such as a wrong password, is [detector.ErrOverloaded].
func (d Database) Probe(ctx context.Context, region model.RegionName, write bool) (reading Reading, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := d.login(ctx, d.Spec.Members[region].Endpoint, d.Spec.Login.Database, false)
	if err != nil {
		return reading, classify(err)
	}
	defer conn.Close(ctx)
	if err := conn.QueryRow(ctx, "select pg_catalog.pg_is_in_recovery()").Scan(&reading.Recovering); err != nil {
		return reading, classify(err)
	}
	switch reading.Writable = !reading.Recovering; {
	case !write:
		err = conn.QueryRow(ctx, readHeartbeat).Scan(&reading.Beat)
	case reading.Recovering:
		return reading, errors.New("the primary is read-only")
	default:
		reading.Beat, err = commitHeartbeat(ctx, conn)
	}
	if err != nil {
		reading.Beat = time.Time{}
	}
	return reading, classify(err)
}

func commitHeartbeat(ctx context.Context, conn *pgx.Conn) (at time.Time, err error) {
	err = conn.QueryRow(ctx, writeHeartbeat).Scan(&at)
	if pgsession.Code(err) == pgsession.NoSuchTable {
		if _, err = conn.Exec(ctx, makeHeartbeat); err == nil {
			err = conn.QueryRow(ctx, writeHeartbeat).Scan(&at)
		}
	}
	return at, err
}

// ownFault is a failure on this server, which says nothing of the database.
type ownFault struct{ error }

// excused is a failure of a database that may well be serving others.
type excused struct{ error }

func (excused) Is(target error) bool { return target == detector.ErrOverloaded }

// classify counts an answer as death only if it says that nobody can write: the server
// is starting or stopping, read-only, out of disk, or failing.
func classify(err error) error {
	fatal := []string{"57P01", "57P02", "57P03", "25006", "53100", "58000", "58030", "XX000"}
	answer, answered := errors.AsType[*pgconn.PgError](err)
	if (answered && !slices.Contains(fatal, answer.Code)) || has[ownFault](err) || has[*tls.CertificateVerificationError](err) ||
		errors.Is(err, pgx.ErrNoRows) {
		return excused{err}
	}
	return err
}

// login opens a session for failoverd's own statements, or for those of a user's check.
func (d Database) login(ctx context.Context, address model.Address, database string, asClient bool) (*pgx.Conn, error) {
	target, err := d.target(address, database)
	if err != nil {
		return nil, ownFault{err}
	}
	if deadline, ok := ctx.Deadline(); ok {
		// The server gives up first, so that a lock is not taken for silence.
		target.Settings = map[string]string{"statement_timeout": fmt.Sprint(max(1, time.Until(deadline).Milliseconds()/2))}
	}
	target.AsClient = asClient
	return pgsession.Open(ctx, target)
}

func (d Database) target(address model.Address, database string) (target pgsession.Target, err error) {
	login := d.Spec.Login
	target = pgsession.Target{
		Host: string(address.Host()), Port: address.Port(), User: login.User, Database: database, Name: "failoverd", Once: true,
	}
	if target.Password, err = webhook.Secret("the database's password", d.Dir, login.PasswordFile, login.PasswordEnv); err != nil ||
		login.CAFile == "" {
		return target, err
	}
	login.CAFile = disk.Resolve(d.Dir, login.CAFile)
	authorities, err := os.ReadFile(login.CAFile)
	if err != nil {
		return target, err
	}
	target.TLS = &tls.Config{ServerName: target.Host, RootCAs: x509.NewCertPool()}
	if !target.TLS.RootCAs.AppendCertsFromPEM(authorities) {
		return target, fmt.Errorf("%s holds no PEM certificate", login.CAFile)
	}
	return target, nil
}

// CheckLogin says why this server lacks the password or the authorities.
func (d Database) CheckLogin() error {
	_, err := d.target("", "")
	return err
}

const (
	checkTimeout = 10 * time.Minute
	// A copy's heartbeat may be so much before its target, and by RDS's rounding so much after.
	heartbeatBefore, heartbeatAfter = time.Minute, time.Second
)

// Answers says why a copy does not yet answer a query.
func (d Database) Answers(ctx context.Context, address model.Address) error {
	return d.ask(ctx, probeTimeout, address, d.Spec.Login.Database, "select true", new(bool))
}

// Examine puts a restored copy to the checks, and returns the time of its last heartbeat.
func (d Database) Examine(ctx context.Context, address model.Address, target time.Time) (reached time.Time, results []model.CheckResult) {
	note := func(name string, err error) {
		result := model.CheckResult{Name: name, Passed: err == nil}
		if err != nil {
			result.Detail = fmt.Sprintf("%.300v", err)
		}
		results = append(results, result)
	}
	err := d.ask(ctx, checkTimeout, address, d.Spec.Login.Database, readHeartbeat, &reached)
	if err == nil && (reached.Before(target.Add(-heartbeatBefore)) || reached.After(target.Add(heartbeatAfter))) {
		err = fmt.Errorf("its last heartbeat is of %s, and the target was %s", reached.UTC().Format(time.RFC3339),
			target.UTC().Format(time.RFC3339))
	}
	note("heartbeat", err)
	for _, check := range d.Spec.Tests.Checks {
		var value any
		if err = d.ask(ctx, checkTimeout, address, check.Database, check.SQL, &value); err == nil && value == false {
			err = errors.New("it returned false")
		} else if err == nil && value != true {
			err = errors.New("it must return one boolean that is not null")
		}
		note(check.Name, err)
	}
	return reached.UTC(), results
}

// ask runs, read-only, a query that gives one value.
func (d Database) ask(ctx context.Context, timeout time.Duration, address model.Address, database, query string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := d.login(ctx, address, database, true)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "begin read only"); err != nil {
		return err
	}
	rows, _ := conn.Query(ctx, query)
	_, err = pgx.CollectExactlyOneRow(rows, func(row pgx.CollectableRow) (struct{}, error) { return struct{}{}, row.Scan(into) })
	return err
}
