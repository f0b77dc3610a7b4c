package postgres

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/failoverd/failoverd/internal/core/model"
	"github.com/failoverd/failoverd/internal/engine/postgres/pgsession"
)

// Target is the agent's login to a database.
func (i Instance) Target(database string) pgsession.Target {
	return pgsession.Target{
		Host: i.SocketDir, Port: i.Address.Port(), User: cmp.Or(i.User, Superuser), Database: database,
		Name: "failoverd", Superuser: true, Version: i.Version(),
		// The agent's own commits wait for no standby.
		Settings: map[string]string{"synchronous_commit": "local"},
	}
}

// Open logs in with a function of [pgsession]. If the owner has closed the superuser's login, it uses [AgentRole].
func Open(ctx context.Context, t pgsession.Target, with func(context.Context, pgsession.Target) (*pgx.Conn, error)) (*pgx.Conn, error) {
	conn, err := with(ctx, t)
	if pgsession.Rejected(err) && !pgsession.Barred(err) && !pgsession.Full(err) && t.User != model.AgentRole {
		t.User = model.AgentRole
		if conn, err := with(ctx, t); err == nil || pgsession.Barred(err) {
			return conn, err
		}
	}
	return conn, err
}

// Dial opens a superuser's connection to the database that holds failoverd's tables.
func (i Instance) Dial(ctx context.Context) (*pgx.Conn, error) {
	return Open(ctx, i.Target(i.Home), pgsession.OpenHome)
}

// DialAny opens a superuser's connection that waits for no lock. If there is no home, it is to one of the other databases.
func (i Instance) DialAny(ctx context.Context, others ...string) (*pgx.Conn, error) {
	target := i.Target(i.Home)
	target.Settings["lock_timeout"] = "100ms"
	conn, err := Open(ctx, target, pgsession.OpenHome)
	if pgsession.Barred(err) {
		conn, err = Open(ctx, target, func(ctx context.Context, t pgsession.Target) (*pgx.Conn, error) {
			return pgsession.OpenAny(ctx, t, append([]string{"template1"}, others...)...)
		})
	}
	return conn, err
}

// DialReplication opens a connection to no database, for the commands of replication.
func (i Instance) DialReplication(ctx context.Context) (*pgx.Conn, error) {
	target := i.Target("")
	target.Settings["replication"] = "true"
	return Open(ctx, target, pgsession.Open)
}

// Answers reports whether the server starts a process and takes a login, into no database.
func (i Instance) Answers(ctx context.Context) bool {
	conn, err := i.DialReplication(ctx)
	if err == nil {
		_ = conn.Close(ctx)
	}
	return err == nil || pgsession.Rejected(err)
}

// Checkpoint returns when a checkpoint that began after the call has ended.
func (i Instance) Checkpoint(ctx context.Context) error {
	conn, err := i.DialAny(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, `checkpoint`)
	return err
}

// Execute runs a user's statements, as one transaction unless they say otherwise.
// They fail if the last one gives a single boolean that is not true.
func (i Instance) Execute(ctx context.Context, database, statements string, readOnly bool) (string, error) {
	// Unlike the agent's own, these commits wait for a standby if others do.
	target := i.Target(database)
	target.Name, target.AsClient, target.Settings = "failoverd step", true, map[string]string{"client_connection_check_interval": "1s"}
	if readOnly {
		target.Settings["default_transaction_read_only"] = "on"
	}
	with := pgsession.Open
	if database == model.UsualDatabase {
		with = pgsession.OpenUsual
	}
	conn, err := Open(ctx, target, with)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	var last pgconn.CommandTag
	var denied bool
	results := conn.PgConn().Exec(ctx, statements)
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
