// Package tickets is the lab's application: a box office that sells tickets
// from whichever database the cluster's DNS names.
package tickets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/failoverd/failoverd/internal/lab/network"
)

// The application's role and database.
const (
	Role     = "tickets"
	Database = "postgres"
)

// Schema is what a superuser runs, once, on the first primary.
const Schema = `
	create role tickets login;
	create schema authorization tickets
		create table sales (id bigint generated always as identity primary key, sold timestamptz not null default now())
		create table ledger (id bigint primary key)
		create table seats (seat bigint primary key, buyer bigint not null);
	create function tickets.sell_seat(buyer bigint) returns bigint language sql as $$
		select pg_advisory_xact_lock(1);
		insert into tickets.ledger values (buyer);
		insert into tickets.seats select coalesce(max(seat), 0) + 1, sell_seat.buyer from tickets.seats returning seat
	$$;`

// Connect opens a connection as the application. The connection never asks the
// server to cancel anything, since a cancelled commit can report success: when
// a context ends, it is closed.
// An empty database is the usual one.
func Connect(ctx context.Context, dial network.DialFunc, address netip.AddrPort, database string) (*pgx.Conn, error) {
	settings, err := pgx.ParseConfig(fmt.Sprintf("host=%s port=%d user=%s dbname=%s sslmode=disable target_session_attrs=any",
		address.Addr(), address.Port(), Role, Database))
	if err != nil {
		return nil, err
	}
	settings.Database = cmp.Or(database, Database)
	// A request to cancel would travel on a second connection.
	var dialled atomic.Bool
	settings.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if dialled.Swap(true) {
			return nil, errors.New("this connection dials only once")
		}
		return dial(ctx, network, address)
	}
	return pgx.ConnectConfig(ctx, settings)
}
