package postgres

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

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
