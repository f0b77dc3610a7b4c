package backend

import (
	"context"
	"errors"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/failoverd/failoverd/internal/api"
	"github.com/failoverd/failoverd/internal/core/wal"
	"github.com/failoverd/failoverd/internal/proxy/wire"
)

// Life tells one run of a primary's postmaster from all others. It is zero if the session may not ask for its transaction's id.
type Life struct {
	SystemID wal.SystemID
	api.NodePosition
	// Lent is set if the session may not ask where the WAL stands, so that the agent must say.
	Lent bool
}

// Both queries also call the function that gives a transaction's id, and so fail if the role may not.
const (
	startQuery = `select /* failoverd proxy */ pg_catalog.pg_current_xact_id_if_assigned(),
	pg_catalog.encode(pg_catalog.timestamptz_send(pg_catalog.pg_postmaster_start_time()), 'hex')`
	lifeQuery = startQuery + `, pg_catalog.pg_current_wal_flush_lsn(), pg_catalog.pg_walfile_name('1/1')`
	// postgresEpoch is the year 2000, in microseconds since 1970.
	postgresEpoch = 946_684_800_000_000
)

// LearnLife asks a primary's new session what is needed to learn the fate of its commits.
func (c *Conn) LearnLife(ctx context.Context, system wal.SystemID) error {
	rows, err := c.Query(ctx, wire.Encode(&pgproto3.Query{String: lifeQuery}), 1)
	_, lent := errors.AsType[Refusal](err)
	if lent {
		rows, err = c.Query(ctx, wire.Encode(&pgproto3.Query{String: startQuery}), 1)
	}
	if _, refused := errors.AsType[Refusal](err); refused {
		return nil
	} else if err != nil {
		return err
	}
	started, err := strconv.ParseInt(rows[0][1], 16, 64)
	if err != nil {
		return err
	}
	position := api.NodePosition{Started: started + postgresEpoch}
	if !lent {
		position.Flushed.Timeline = wal.TimelineOf(rows[0][3])
		position.Flushed.LSN, err = wal.ParseLSN(rows[0][2])
	} else if told, err := c.Node.Position(ctx); err == nil && told.Started == position.Started {
		position = told
	}
	c.Life = Life{system, position, lent}
	return err
}

// Position asks the agent where the WAL stands.
func (n *Node) Position(ctx context.Context) (api.NodePosition, error) {
	return AskOnce[api.NodePosition](ctx, n, api.RouteNodePosition, api.Empty{})
}
