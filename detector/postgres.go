package detector

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

// PostgresTarget is a PostgreSQL server and how to log in to it.
type PostgresTarget struct {
	Host           string
	Port           uint16
	User, Database string
	// TLS carries the client certificate that authenticates User.
	TLS *tls.Config
	// Primary makes a server that is in recovery fail the probe.
	Primary bool
}

// Postgres returns a probe that logs in and runs a query.
func Postgres(target PostgresTarget) Probe { return postgresProbe(target) }

type postgresProbe PostgresTarget

func (p postgresProbe) Check(ctx context.Context) error {
	settings, err := pgconn.ParseConfig("sslmode=disable target_session_attrs=any")
	if err != nil {
		return err
	}
	settings.Host, settings.Port, settings.Fallbacks = p.Host, p.Port, nil
	settings.User, settings.Database, settings.Password, settings.TLSConfig = p.User, p.Database, "", p.TLS
	settings.RuntimeParams = map[string]string{"application_name": "failoverd-probe"}
	conn, err := pgconn.ConnectConfig(ctx, settings)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == "53300" {
		return fmt.Errorf("%w: %s", ErrOverloaded, pgErr.Message)
	} else if err != nil {
		return err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, "select where pg_catalog.pg_is_in_recovery()").ReadAll()
	if err != nil {
		return err
	}
	if p.Primary && len(results) == 1 && results[0].CommandTag.RowsAffected() > 0 {
		return errors.New("the primary is read-only")
	}
	return nil
}
